"""The schema, put together."""

import strawberry
from strawberry.schema.config import StrawberryConfig

from graph.schema.context import LimitingInfo
from graph.schema.mutation import Mutation
from graph.schema.query import Query
from graph.schema.scalars import SCALARS
from graph.schema.subscription import Subscription

SCHEMA = strawberry.Schema(
    Query,
    Mutation,
    Subscription,
    config=StrawberryConfig(scalar_map=SCALARS, info_class=LimitingInfo),
)
