-- A program that knows only format 1 may still have this ledger open. Before each send it holds
-- `origin` against its service, so these words stop it from spending, and tell its user why. It
-- can still store the results of what it has sent.
ALTER TABLE ledger ADD COLUMN service {text};
UPDATE ledger SET service = origin,
    origin = 'a newer renderonce (which has upgraded the ledger, so upgrade this program too)';

-- The scope's charges that have no time were made no later than this.
ALTER TABLE scopes ADD COLUMN undated_until_ms {integer};
UPDATE scopes SET undated_until_ms = {now};

-- Times are in milliseconds since 1970. All of these are null in what format 1 stored.
ALTER TABLE submissions ADD COLUMN claimed_ms {integer};
ALTER TABLE submissions ADD COLUMN settings {integer};
ALTER TABLE submissions ADD COLUMN quote_micros {integer};
ALTER TABLE endings ADD COLUMN charged_ms {integer};

-- Three columns take new values. `takes.is_marked` is 2 for a mark that was taken back, a state
-- is 5 for a render with no file, and each file in `endings.artifacts` may have a `state`.

-- The latest real charge for each set of settings.
CREATE TABLE prices (
    scope {integer} NOT NULL,
    settings {integer} NOT NULL,
    price_micros {integer} NOT NULL,
    at_ms {integer} NOT NULL,
    PRIMARY KEY (scope, settings)
) {clustered};

CREATE TABLE verdicts (
    scope {integer} NOT NULL,
    fingerprint {bytes} NOT NULL,
    take {integer} NOT NULL,
    -- Null once it is taken back.
    verdict {integer},
    reason {text},
    at_ms {integer} NOT NULL,
    PRIMARY KEY (scope, fingerprint, take)
) {clustered};

CREATE TABLE published (
    scope {integer} NOT NULL,
    -- A digest of every other column but `name`.
    digest {bytes} NOT NULL,
    row_id {text} NOT NULL,
    fingerprint {bytes} NOT NULL,
    take {integer} NOT NULL,
    file {integer} NOT NULL,
    destination {text} NOT NULL,
    name {text} NOT NULL,
    PRIMARY KEY (scope, digest)
);
