-- Marks, keeps and verdicts become decisions. `older::carry_over` reads them before this script,
-- and stores them after it.
DROP TABLE keeps;
DROP TABLE verdicts;
ALTER TABLE takes DROP COLUMN is_marked;

-- Only ever added to.
CREATE TABLE decisions (
    scope {integer} NOT NULL,
    -- Higher was stored later, which says nothing of when it was decided.
    number {integer} NOT NULL,
    id {integer} NOT NULL,
    -- The item that it is about, and that of the take which it names.
    item {bytes} NOT NULL,
    take_item {bytes} NOT NULL,
    row_id {text} NOT NULL,
    -- JSON.
    decision {text} NOT NULL,
    PRIMARY KEY (scope, number)
);
CREATE UNIQUE INDEX decisions_once ON decisions (id, scope);

-- A claim has 0, so it still loses against any take with its item and number. A take that another
-- clone has paid for under the same number has the number of its submission here.
ALTER TABLE takes ADD COLUMN twin {integer} NOT NULL DEFAULT 0;
DROP INDEX takes_once;
CREATE UNIQUE INDEX takes_once ON takes (fingerprint, number, scope, twin);

ALTER TABLE submissions ADD COLUMN former_id {text};
ALTER TABLE submissions ADD COLUMN has_service_ids {integer} NOT NULL DEFAULT 0;
ALTER TABLE submissions ADD COLUMN lacks_body {integer} NOT NULL DEFAULT 0;

-- Changes whenever anything of the scope does but its decisions and what is published.
ALTER TABLE scopes ADD COLUMN revision {integer} NOT NULL DEFAULT 0;
-- JSON: what the last reading of the account's list of jobs found.
ALTER TABLE scopes ADD COLUMN listed_jobs {text};

CREATE TABLE facts (
    scope {integer} NOT NULL,
    item {bytes} NOT NULL,
    name {text} NOT NULL,
    -- The id of one of the item's takes, or empty.
    take {text} NOT NULL,
    at_ms {integer} NOT NULL,
    -- JSON.
    fact {text} NOT NULL,
    PRIMARY KEY (scope, name, item, take)
);

-- Each [item] table that the scope has been run with.
CREATE TABLE wordings (
    scope {integer} NOT NULL,
    digest {bytes} NOT NULL,
    at_ms {integer} NOT NULL,
    -- JSON.
    item {text} NOT NULL,
    PRIMARY KEY (scope, digest)
);

-- A single render's claim is never withdrawn as unsent: whoever comes next sends it.
ALTER TABLE submissions ADD COLUMN is_single {integer} NOT NULL DEFAULT 0;
-- Who last sent it, and when they last said that they were waiting for the answer.
ALTER TABLE submissions ADD COLUMN holder {integer};
ALTER TABLE submissions ADD COLUMN held_ms {integer};

-- JSON: the budget that the campaign shares with others. Only one of its scopes has it.
ALTER TABLE scopes ADD COLUMN budget {text};

-- What the publisher notes about a copy.
ALTER TABLE published ADD COLUMN note {text};

-- The sum of a scope's charges since a time. A row that is missing is added up again.
CREATE TABLE totals (
    scope {integer} NOT NULL,
    since_ms {integer} NOT NULL,
    micros {integer} NOT NULL,
    PRIMARY KEY (scope, since_ms)
) {clustered};

-- With these, a budget and a single render read only what concerns them.
DROP INDEX submissions_unsent;
CREATE INDEX submissions_claimed ON submissions (scope, state, unanswered) WHERE state = 0;
CREATE INDEX submissions_single ON submissions (scope, is_single, state) WHERE is_single = 1;
CREATE INDEX takes_pending ON takes (scope, state, submission) WHERE state = 0;
CREATE INDEX endings_uncharged ON endings (scope, cost_micros, submission)
    WHERE state IN (1, 5) AND cost_micros IS NULL;
CREATE INDEX takes_of_row ON takes (substr(row_id, 1, 200));
CREATE INDEX aliases_of_row ON aliases (substr(row_id, 1, 200));
CREATE INDEX decisions_of_row ON decisions (substr(row_id, 1, 200));
CREATE INDEX decisions_on_item ON decisions (item);
CREATE INDEX decisions_on_kept ON decisions (take_item) WHERE take_item <> item;
CREATE INDEX published_of_item ON published (fingerprint);
