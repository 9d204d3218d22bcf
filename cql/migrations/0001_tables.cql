-- Q1. Written only by compare-and-set.
CREATE TABLE IF NOT EXISTS networks (
    bucket text,
    name text,
    id uuid,
    version bigint,
    region text,
    description text,
    mapping text,
    expected_sensors int,
    sensor_count int,
    count_stamp bigint,
    shards text,
    PRIMARY KEY ((bucket), name)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- Q2. Derived.
CREATE TABLE IF NOT EXISTS temperatures_by_network (
    network uuid,
    date date,
    shard int,
    hour timestamp,
    sensor text,
    summary blob,
    PRIMARY KEY ((network, date, shard), hour, sensor)
) WITH CLUSTERING ORDER BY (hour DESC, sensor ASC)
    AND compaction = {'class': 'UnifiedCompactionStrategy'};

-- Q3. first_reading_at and latest are derived.
CREATE TABLE IF NOT EXISTS sensors_by_network (
    network uuid,
    sensor text,
    alive_stamp bigint,
    deleted_stamp bigint,
    latitude double,
    longitude double,
    reported_location blob,
    characteristics text,
    months set<int>,
    first_day int,
    last_day int,
    first_reading_at timestamp,
    latest blob,
    PRIMARY KEY ((network), sensor)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- Q4. Celsius.
CREATE TABLE IF NOT EXISTS temperatures_by_sensor (
    network uuid,
    sensor text,
    date date,
    timestamp timestamp,
    value double,
    PRIMARY KEY ((network, sensor, date), timestamp)
) WITH CLUSTERING ORDER BY (timestamp DESC)
    AND compaction = {'class': 'UnifiedCompactionStrategy'};

-- Shares its partition key with Q4, so that an event and its temperature are one write.
CREATE TABLE IF NOT EXISTS events_by_sensor (
    network uuid,
    sensor text,
    date date,
    timestamp timestamp,
    digest blob,
    cell blob,
    PRIMARY KEY ((network, sensor, date), timestamp, digest)
) WITH CLUSTERING ORDER BY (timestamp DESC, digest ASC)
    AND compaction = {'class': 'UnifiedCompactionStrategy'};

-- Derived: a cell for each UTC hour of the day.
CREATE TABLE IF NOT EXISTS summaries_by_sensor (
    network uuid,
    sensor text,
    year int,
    day timestamp,
    h00 blob, h01 blob, h02 blob, h03 blob, h04 blob, h05 blob, h06 blob, h07 blob,
    h08 blob, h09 blob, h10 blob, h11 blob, h12 blob, h13 blob, h14 blob, h15 blob,
    h16 blob, h17 blob, h18 blob, h19 blob, h20 blob, h21 blob, h22 blob, h23 blob,
    PRIMARY KEY ((network, sensor, year), day)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

CREATE TABLE IF NOT EXISTS properties_by_network (
    network uuid,
    column_name text,
    name text,
    PRIMARY KEY ((network), column_name)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- A message can be larger than a mutation, so it is kept in parts.
CREATE TABLE IF NOT EXISTS rejections_by_network (
    network uuid,
    date date,
    message blob,
    parts_after int,
    part blob,
    PRIMARY KEY ((network, date), message, parts_after)
) WITH CLUSTERING ORDER BY (message DESC, parts_after DESC)
    AND compaction = {'class': 'UnifiedCompactionStrategy'}
    AND default_time_to_live = 604800;

CREATE TABLE IF NOT EXISTS arrivals_by_network (
    network uuid,
    bucket int,
    stamp bigint,
    writer int,
    entry blob,
    PRIMARY KEY ((network, bucket), stamp, writer)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'}
    AND default_time_to_live = 86400
    AND gc_grace_seconds = 10800;

CREATE TABLE IF NOT EXISTS api_keys (
    bucket text,
    id text,
    details text,
    PRIMARY KEY ((bucket), id)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- A row for each running worker, and for each that died with work to do.
CREATE TABLE IF NOT EXISTS journals (
    bucket text,
    journal uuid,
    heartbeat bigint,
    done_before bigint,
    PRIMARY KEY ((bucket), journal)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- The redo log.
CREATE TABLE IF NOT EXISTS notes_by_journal (
    journal uuid,
    bucket bigint,
    position bigint,
    note blob,
    PRIMARY KEY ((journal, bucket), position)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'}
    AND gc_grace_seconds = 10800;
