-- last_created is the version of the newest network, on which the next creation is conditional.
ALTER TABLE networks ADD IF NOT EXISTS (mapping_rules text, remaps int, last_created bigint static);

-- Null while a server of format version 1 writes the journal.
ALTER TABLE journals ADD IF NOT EXISTS format_version int;

-- One row: what servers need to go on from the last stamp, whatever their own clocks say.
CREATE TABLE IF NOT EXISTS clocks (
    bucket text,
    name text,
    latest_stamp bigint,
    lead bigint,
    PRIMARY KEY ((bucket), name)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};

-- Each deleteReadings, for writes that carry an earlier stamp and come after it.
CREATE TABLE IF NOT EXISTS deletions_by_sensor (
    network uuid,
    sensor text,
    stamp bigint,
    time_range blob,
    PRIMARY KEY ((network, sensor), stamp)
) WITH CLUSTERING ORDER BY (stamp DESC)
    AND compaction = {'class': 'UnifiedCompactionStrategy'};

-- Derived: the time of the newest event, where that is later than the latest temperature.
ALTER TABLE sensors_by_network ADD IF NOT EXISTS later_event blob;

-- A row for each job that servers have finished on the data of an earlier format.
CREATE TABLE IF NOT EXISTS upgrades (
    bucket text,
    name text,
    stamp bigint,
    PRIMARY KEY ((bucket), name)
) WITH compaction = {'class': 'UnifiedCompactionStrategy'};
