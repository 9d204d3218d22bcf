// What is on show lives in the URL's fragment, so that every view can be shared.

export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const link = (fields) =>
  `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;

/** A link to this view with some fields changed; null removes one. */
export const linkWith = (changes) => link({ ...address(), ...changes });

/** A link to another view that keeps the chosen range of time. */
export function linkInRange(fields) {
  const { range, from, to } = address();
  return link({ ...fields, range, from, to });
}

export function go(href) {
  location.hash = href;
}

export const redraw = () => dispatchEvent(new Event("hashchange"));
