-- Version 1. docs/database.md describes each column. A released migration never changes.

CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  uid TEXT NOT NULL UNIQUE,
  started_at TEXT NOT NULL,
  finished_at TEXT,
  command TEXT NOT NULL,
  arguments TEXT NOT NULL,
  tag TEXT,
  tool_version TEXT NOT NULL,
  gpu TEXT,
  versions TEXT NOT NULL,
  timing_method TEXT
);

CREATE TABLE specs (
  id INTEGER PRIMARY KEY,
  hw TEXT NOT NULL,
  spec TEXT NOT NULL,
  UNIQUE (hw, spec)
);

CREATE TABLE cases (
  id INTEGER PRIMARY KEY,
  run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  position INTEGER NOT NULL,
  spec_id INTEGER NOT NULL REFERENCES specs,
  kernel TEXT NOT NULL,
  impl TEXT NOT NULL,
  family TEXT NOT NULL,
  problem TEXT NOT NULL,
  schedule TEXT NOT NULL,
  UNIQUE (run_id, position)
);

CREATE TABLE predictions (
  case_id INTEGER PRIMARY KEY REFERENCES cases ON DELETE CASCADE,
  engine TEXT,
  time_us REAL,
  time_low_us REAL,
  time_high_us REAL,
  roofline_us REAL,
  error TEXT,
  CHECK ((time_us IS NULL) != (error IS NULL))
);

CREATE TABLE measurements (
  case_id INTEGER PRIMARY KEY REFERENCES cases ON DELETE CASCADE,
  measured_us REAL CHECK (measured_us > 0),
  error TEXT,
  CHECK (measured_us IS NULL OR error IS NULL)
);

-- The bulk of each record lives apart, so that a scan over times reads a tenth of the bytes.
CREATE TABLE details (
  case_id INTEGER PRIMARY KEY REFERENCES cases ON DELETE CASCADE,
  given TEXT NOT NULL,
  predicted TEXT NOT NULL,
  measured TEXT NOT NULL
);

CREATE TABLE figures (
  run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  name TEXT NOT NULL,
  spec_id INTEGER NOT NULL REFERENCES specs,
  unit TEXT NOT NULL,
  measured REAL NOT NULL,
  datasheet REAL,
  UNIQUE (run_id, name)
);
