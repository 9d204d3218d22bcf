"""Keeping what is derived equal to what is stored.

A change is a note. The journal records it, `applying` writes its rows, and a pass later
recomputes whatever it touched from the raw rows. docs/data-model.md says why this is enough.
"""
