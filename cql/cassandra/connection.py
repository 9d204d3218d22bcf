"""A session with the cluster, set up to ride out the loss of a node."""

import logging
import time
from typing import Any

from cassandra import AuthenticationFailed, ConsistencyLevel, UnresolvableContactPoints
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable
from cassandra.policies import (
    ConstantReconnectionPolicy,
    ConstantSpeculativeExecutionPolicy,
    DCAwareRoundRobinPolicy,
    TokenAwarePolicy,
)
from cassandra.query import tuple_factory

from cql.engine import StartupError
from cql.options import CassandraOptions

log = logging.getLogger("isotherm")

REQUEST_SECONDS = 6
# A paused node answers nothing, so a request that is this late also goes to another.
HEDGE_SECONDS = 0.4
# A new cluster makes its superuser some seconds after its port opens.
SUPERUSER_SECONDS = 20


def connect(options: CassandraOptions, reactor: type | None = None) -> Any:
    """A session, once a node answers. It blocks until then."""
    deadline = time.monotonic() + options.connect_seconds
    last_silence: float | None = None
    while True:
        try:
            return _open_session(options, reactor)
        except UnresolvableContactPoints:
            causes: list[Exception] = [OSError("the host name is unknown")]
        except NoHostAvailable as error:
            causes = list(error.errors.values()) or [error]
        now = time.monotonic()
        if any(isinstance(cause, AuthenticationFailed) for cause in causes):
            if last_silence is None or now > last_silence + SUPERUSER_SECONDS:
                raise StartupError(
                    "ISOTHERM_DATABASE: Cassandra refused the user name and password, "
                    "or needs them: cassandra://user:password@host/keyspace."
                )
        elif now < deadline:
            if last_silence is None:
                log.warning("Waiting for Cassandra (ISOTHERM_DATABASE): %s", _why(options, causes))
            last_silence = now
        else:
            raise StartupError(
                f"ISOTHERM_DATABASE: {_why(options, causes)}. Check the address and ISOTHERM_TLS, "
                "or wait longer with ISOTHERM_CONNECT_SECONDS."
            )
        time.sleep(1)


def local_datacenter(session: Any) -> str:
    policy = session.get_execution_profile(EXEC_PROFILE_DEFAULT).load_balancing_policy
    return str(policy._child_policy.local_dc)


def _why(options: CassandraOptions, causes: list[Exception]) -> str:
    return f"no answer from {','.join(options.hosts)} on port {options.port} ({causes[0]})"


def _open_session(options: CassandraOptions, reactor: type | None) -> Any:
    profile = ExecutionProfile(
        load_balancing_policy=TokenAwarePolicy(
            DCAwareRoundRobinPolicy(options.local_datacenter or "")
        ),
        consistency_level=ConsistencyLevel.name_to_value[options.read_consistency],
        serial_consistency_level=ConsistencyLevel.SERIAL,
        request_timeout=REQUEST_SECONDS,
        row_factory=tuple_factory,
        speculative_execution_policy=ConstantSpeculativeExecutionPolicy(HEDGE_SECONDS, 2),
    )
    cluster = Cluster(
        list(options.hosts),
        port=options.port,
        connection_class=reactor,
        auth_provider=options.credentials and PlainTextAuthProvider(*options.credentials),
        ssl_context=options.tls,
        execution_profiles={EXEC_PROFILE_DEFAULT: profile},
        reconnection_policy=ConstantReconnectionPolicy(1, max_attempts=None),
        # Version 5 adds checksummed segments, which the driver puts together slowly.
        protocol_version=4,
        idle_heartbeat_interval=5,
        idle_heartbeat_timeout=5,
        prepare_on_all_hosts=False,
        monitor_reporting_enabled=False,
    )
    try:
        return cluster.connect()
    except NoHostAvailable:
        cluster.shutdown()
        _check_datacenter(cluster, options)
        raise


def _check_datacenter(cluster: Any, options: CassandraOptions) -> None:
    """With a wrong name, the driver only says that no host is available."""
    found = {host.datacenter for host in cluster.metadata.all_hosts()} - {None}
    if found and options.local_datacenter and options.local_datacenter not in found:
        raise StartupError(
            f"ISOTHERM_LOCAL_DATACENTER: the cluster has no data centre "
            f"{options.local_datacenter!r}, only {', '.join(sorted(found))}."
        )
