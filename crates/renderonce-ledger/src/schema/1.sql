-- One row. SQLite keeps the version in its header instead.
CREATE TABLE ledger (origin {text});
INSERT INTO ledger (origin) VALUES (NULL);

CREATE TABLE scopes (
    id {id},
    campaign {text} NOT NULL,
    target {text} NOT NULL,
    -- The items of its submissions that have a service_id.
    accepted {integer} NOT NULL,
    UNIQUE (campaign, target)
);

CREATE TABLE submissions (
    scope {integer} NOT NULL,
    -- Counts claims within the scope. Other tables call it `submission`.
    number {integer} NOT NULL,
    key {text} NOT NULL,
    state {integer} NOT NULL,
    items {integer} NOT NULL,
    unanswered {integer} NOT NULL,
    first_send_ms {integer},
    first_sender {text},
    is_unreadable {integer} NOT NULL,
    service_id {text},
    status_route {text},
    error {text},
    PRIMARY KEY (scope, number)
) {clustered};
CREATE UNIQUE INDEX submissions_once ON submissions (key, scope);
CREATE INDEX submissions_unsent ON submissions (scope, state, unanswered)
    WHERE state = 0 AND unanswered = 0;

CREATE TABLE takes (
    scope {integer} NOT NULL,
    submission {integer} NOT NULL,
    position {integer} NOT NULL,
    fingerprint {bytes} NOT NULL,
    number {integer} NOT NULL,
    state {integer} NOT NULL,
    is_marked {integer} NOT NULL,
    row_id {text} NOT NULL,
    PRIMARY KEY (scope, submission, position)
) {clustered};
CREATE UNIQUE INDEX takes_once ON takes (fingerprint, number, scope);

CREATE TABLE payloads (
    scope {integer} NOT NULL,
    submission {integer} NOT NULL,
    digest {bytes} NOT NULL,
    route {text} NOT NULL,
    body {bytes} NOT NULL,
    PRIMARY KEY (scope, submission)
);

CREATE TABLE endings (
    scope {integer} NOT NULL,
    submission {integer} NOT NULL,
    position {integer} NOT NULL,
    state {integer} NOT NULL,
    cost_micros {integer},
    is_cost_pending {integer} NOT NULL,
    run_id {text},
    error {text},
    -- JSON.
    artifacts {text} NOT NULL,
    PRIMARY KEY (scope, submission, position)
) {clustered};

-- The last reply of each kind. The position is 0 unless it is about one item.
CREATE TABLE replies (
    scope {integer} NOT NULL,
    submission {integer} NOT NULL,
    kind {integer} NOT NULL,
    position {integer} NOT NULL,
    body {text} NOT NULL,
    PRIMARY KEY (scope, submission, kind, position)
);

-- Here and in aliases, `pair` is a digest of the row's id and the item: an id
-- can be longer than PostgreSQL will index.
CREATE TABLE keeps (
    scope {integer} NOT NULL,
    pair {bytes} NOT NULL,
    row_id {text} NOT NULL,
    item {bytes} NOT NULL,
    render {bytes} NOT NULL,
    PRIMARY KEY (scope, pair)
) {clustered};

CREATE TABLE aliases (
    scope {integer} NOT NULL,
    -- Higher is newer.
    number {integer} NOT NULL,
    pair {bytes} NOT NULL,
    row_id {text} NOT NULL,
    item {bytes} NOT NULL,
    PRIMARY KEY (scope, number)
) {clustered};
CREATE UNIQUE INDEX aliases_once ON aliases (pair, scope);

CREATE TABLE uploads (
    sha256 {text} PRIMARY KEY,
    url {text} NOT NULL
) {clustered};
