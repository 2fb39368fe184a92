-- Users' own plans, under the plan_id that their cases have.
CREATE TABLE plans (
  id TEXT PRIMARY KEY NOT NULL,
  plan TEXT NOT NULL
);
