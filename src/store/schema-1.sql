-- Times are milliseconds since 1970.

CREATE TABLE sites (
    id INTEGER PRIMARY KEY,
    -- The site with its labels reversed, and the seed as given if it is not just the site.
    key TEXT NOT NULL UNIQUE,
    seed TEXT,
    -- It is due at `since` plus the revisit interval times a factor that `lane` stands for.
    lane INTEGER NOT NULL DEFAULT 0,
    since INTEGER NOT NULL DEFAULT 0,
    -- The last visit, and how many in a row have failed.
    fetched_at INTEGER,
    reason TEXT,
    detail TEXT,
    retry_at INTEGER,
    failures INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX sites_due ON sites (lane, since);

-- A site that is in the index, or was: then `url` and all after it are null.
CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    change INTEGER NOT NULL UNIQUE,
    fetched_at INTEGER NOT NULL,
    url TEXT,
    title TEXT,
    description TEXT,
    h1 TEXT,
    lang TEXT,
    refresh_to TEXT,
    truncated INTEGER,
    etag TEXT,
    last_modified TEXT,
    -- The key of the host that the text came from, if that is not the site itself.
    elsewhere TEXT,
    failing_since INTEGER
) STRICT;
CREATE INDEX pages_elsewhere ON pages (elsewhere) WHERE elsewhere IS NOT NULL;
CREATE INDEX pages_failing ON pages (failing_since) WHERE failing_since IS NOT NULL;

-- The requests of one visit as JSON: under the site's host, and again under each other host that got one.
CREATE TABLE history (
    id INTEGER PRIMARY KEY,
    host TEXT NOT NULL,
    time INTEGER NOT NULL,
    requests TEXT NOT NULL
) STRICT;
CREATE INDEX history_host ON history (host);

CREATE TABLE positions (name TEXT PRIMARY KEY, position INTEGER NOT NULL) STRICT;
