BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0008');
CREATE TABLE alias_moves (
	number INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	alias VARCHAR NOT NULL, 
	model_id VARCHAR, 
	version INTEGER, 
	reason VARCHAR NOT NULL, 
	moved_at DATETIME NOT NULL, 
	CONSTRAINT pk_alias_moves PRIMARY KEY (number)
);
INSERT INTO "alias_moves" VALUES(1,'churn','champion','mdl_0663c7c4c166733f3404fbca',1,'Set by request.','2026-12-29 15:51:51.551095');
CREATE TABLE aliases (
	name VARCHAR NOT NULL, 
	alias VARCHAR NOT NULL, 
	model_id VARCHAR NOT NULL, 
	previous_model_id VARCHAR, 
	CONSTRAINT pk_aliases PRIMARY KEY (name, alias), 
	CONSTRAINT fk_aliases_model_id FOREIGN KEY(model_id) REFERENCES models (id)
);
INSERT INTO "aliases" VALUES('churn','champion','mdl_0663c7c4c166733f3404fbca',NULL);
CREATE TABLE api_keys (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	name VARCHAR, 
	role VARCHAR NOT NULL, 
	digest VARCHAR NOT NULL, 
	seeded BOOLEAN NOT NULL, 
	revoked_at DATETIME, 
	CONSTRAINT pk_api_keys PRIMARY KEY (id), 
	CONSTRAINT uq_api_keys_digest UNIQUE (digest), 
	CONSTRAINT ck_api_keys_role CHECK (role IN ('predict', 'read', 'write', 'admin'))
);
INSERT INTO "api_keys" VALUES('key_0663c7c4985f80b8573153bb','2026-12-29 15:51:48.224363','BOOSTYARD_ADMIN_KEY','admin','a1a63d734b92ae71f5f27e5a3859408bedd839ae391b08f8c6181183439c5675',1,NULL);
CREATE TABLE "datasets" (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	name VARCHAR NOT NULL, 
	version INTEGER NOT NULL, 
	rows BIGINT NOT NULL, 
	columns JSON NOT NULL, 
	warnings JSON NOT NULL, 
	idempotency_key VARCHAR, 
	request_digest VARCHAR, 
	digest VARCHAR NOT NULL, format VARCHAR, read_options JSON DEFAULT '{}' NOT NULL, 
	CONSTRAINT pk_datasets PRIMARY KEY (id), 
	CONSTRAINT uq_datasets_idempotency_key UNIQUE (idempotency_key), 
	CONSTRAINT uq_datasets_name_version UNIQUE (name, version)
);
INSERT INTO "datasets" VALUES('ds_0663c7c4bf294762fd54d77c','2026-12-29 15:51:50.771260','churn',1,120,'[{"name": "age", "type": "numeric", "reason": "Its values are all numbers.", "missing": 0, "distinct": 53, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "is_yes_no": false}, {"name": "plan", "type": "categorical", "reason": "Its cells are not numbers, dates or true and false.", "missing": 0, "distinct": 3, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "is_yes_no": false}, {"name": "zip", "type": "categorical", "reason": "As numbers, its cells would lose leading zeros or last digits.", "missing": 0, "distinct": 5, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "is_yes_no": false}, {"name": "joined", "type": "datetime", "reason": "Its values are all dates.", "missing": 0, "distinct": 84, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "is_yes_no": false}, {"name": "churned", "type": "categorical", "reason": "Its values are all yes and no. A job reads a feature as booleans, and keeps a target''s labels as typed.", "missing": 0, "distinct": 2, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "is_yes_no": true}]','["Column ''zip'' is read as categorical, to keep its leading zeros or long ids as typed. `column_types` can make it numeric."]',NULL,NULL,'a97cafcfaa9f03438ff9af70a4c4cc3a83734761cc2dba604419b29d9b6d0ab4','csv','{"separator": ",", "encoding": "utf-8", "header": 1}');
CREATE TABLE job_metrics (
	job_id VARCHAR NOT NULL, 
	iteration INTEGER NOT NULL, 
	elapsed_seconds DOUBLE NOT NULL, 
	remaining_seconds DOUBLE NOT NULL, 
	learn JSON NOT NULL, 
	eval JSON NOT NULL, 
	CONSTRAINT pk_job_metrics PRIMARY KEY (job_id, iteration), 
	CONSTRAINT fk_job_metrics_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "job_metrics" VALUES('job_0663c7c4bf73f358b73fa072',0,9.76996000099461525678e-03,1.17239520011935383081e-01,'{"Logloss": 0.4293390076168951}','{"Logloss": 0.659445808705995}');
INSERT INTO "job_metrics" VALUES('job_0663c7c4bf73f358b73fa072',1,1.15346590009721694514e-02,1.94116889997530961409e-02,'{"Logloss": 0.33066149091895575}','{"Logloss": 0.8413420037870898}');
INSERT INTO "job_metrics" VALUES('job_0663c7c4bf73f358b73fa072',2,1.31633430009969742968e-02,1.62868400002480484545e-02,'{"Logloss": 0.2941805128957652}','{"Logloss": 0.9054279516227285}');
INSERT INTO "job_metrics" VALUES('job_0663c7c4bf73f358b73fa072',3,0.0147987500004092,1.47186629947100300341e-02,'{"Logloss": 0.2674602120152421}','{"Logloss": 0.9443286509624574}');
INSERT INTO "job_metrics" VALUES('job_0663c7c4bf73f358b73fa072',4,1.62670930003514513373e-02,1.30294720001984387636e-02,'{"Logloss": 0.2236074924534831}','{"Logloss": 0.979483594336896}');
INSERT INTO "job_metrics" VALUES('job_0663c7c4bf73f358b73fa072',5,0.0178367860007711,1.14007880001736339181e-02,'{"Logloss": 0.20906512851567088}','{"Logloss": 0.9696981689915285}');
INSERT INTO "job_metrics" VALUES('job_0663c7c4bf73f358b73fa072',6,1.91567920010129455476e-02,9.59513100133335683494e-03,'{"Logloss": 0.204264661167792}','{"Logloss": 0.9805234056741137}');
INSERT INTO "job_metrics" VALUES('job_0663c7c4bf73f358b73fa072',7,2.06697789999452652409e-02,0.00785227333229462,'{"Logloss": 0.1844082937672425}','{"Logloss": 0.9950418798866976}');
CREATE TABLE jobs (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	request JSON NOT NULL, 
	dataset_id VARCHAR NOT NULL, 
	eval_dataset_id VARCHAR, 
	init_model_id VARCHAR, 
	model_name VARCHAR NOT NULL, 
	required_device VARCHAR, 
	resolved_params JSON NOT NULL, 
	warnings JSON NOT NULL, 
	status VARCHAR NOT NULL, 
	attempt INTEGER NOT NULL, 
	crashes INTEGER NOT NULL, 
	worker_id VARCHAR, 
	device VARCHAR, 
	woken_at DATETIME NOT NULL, 
	lease_expires_at DATETIME, 
	started_at DATETIME, 
	finished_at DATETIME, 
	finished_trees INTEGER NOT NULL, 
	elapsed_seconds DOUBLE NOT NULL, 
	remaining_seconds DOUBLE, 
	snapshots JSON, 
	resumed_from INTEGER, 
	best_iteration INTEGER, 
	stop_reason VARCHAR, 
	model_id VARCHAR, 
	error JSON, 
	profile JSON, 
	idempotency_key VARCHAR, 
	request_digest VARCHAR, pairs_dataset_id VARCHAR, study_id VARCHAR, part JSON, findings JSON, 
	CONSTRAINT pk_jobs PRIMARY KEY (id), 
	CONSTRAINT uq_jobs_idempotency_key UNIQUE (idempotency_key), 
	CONSTRAINT ck_jobs_status CHECK (status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled'))
);
INSERT INTO "jobs" VALUES('job_0663c7c4bf73f358b73fa072','2026-12-29 15:51:50.788756','{"dataset": "ds_0663c7c4bf294762fd54d77c", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','ds_0663c7c4bf294762fd54d77c',NULL,NULL,'churn',NULL,'{"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}','[]','succeeded',1,0,'wrk_0663c7c4b3bd864284fcaabe','cpu','2026-12-29 15:51:50.788756','2026-12-29 15:52:21.455049','2026-12-29 15:51:50.911207','2026-12-29 15:51:51.461282',8,2.06697789999452652409e-02,0.0,NULL,NULL,0,'iterations','mdl_0663c7c4c166733f3404fbca',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE models (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	name VARCHAR NOT NULL, 
	version INTEGER NOT NULL, 
	job_id VARCHAR, 
	dataset_id VARCHAR, 
	details JSON NOT NULL, 
	CONSTRAINT pk_models PRIMARY KEY (id), 
	CONSTRAINT uq_models_name_version UNIQUE (name, version)
);
INSERT INTO "models" VALUES('mdl_0663c7c4c166733f3404fbca','2026-12-29 15:51:51.460475','churn',1,'job_0663c7c4bf73f358b73fa072','ds_0663c7c4bf294762fd54d77c','{"target": "churned", "loss_function": "Logloss", "output": "binary", "output_names": null, "tree_count": 1, "features": ["age", "joined", "plan", "zip"], "column_types": {"age": "numeric", "joined": "datetime", "plan": "categorical", "zip": "categorical"}, "baseline": [], "identity_columns": ["age", "joined", "plan", "zip"], "refit": false, "classes": ["no", "yes"], "positive_label": "yes", "metrics": {"learn": {"Logloss": 0.4293390076168951}, "eval": {"Logloss": 0.659445808705995}}, "params": {"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}, "fingerprint": "7992b595498ca2971ae15132e614d3f5e68577a5017508782556122e94810a48"}');
CREATE TABLE runs (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	schedule_id VARCHAR NOT NULL, 
	scheduled_for DATETIME, 
	source VARCHAR, 
	job JSON NOT NULL, 
	promotion JSON NOT NULL, 
	outcome VARCHAR NOT NULL, 
	reason VARCHAR, 
	finished_at DATETIME, 
	attempt INTEGER NOT NULL, 
	takeovers INTEGER NOT NULL, 
	lease_expires_at DATETIME, 
	dataset_id VARCHAR, 
	pulled BOOLEAN NOT NULL, 
	judged_dataset_id VARCHAR, 
	inputs_digest VARCHAR, 
	job_id VARCHAR, 
	model_id VARCHAR, 
	features JSON, 
	champion_id VARCHAR, 
	scores JSON, 
	idempotency_key VARCHAR, 
	request_digest VARCHAR, 
	CONSTRAINT pk_runs PRIMARY KEY (id), 
	CONSTRAINT uq_runs_idempotency_key UNIQUE (idempotency_key), 
	CONSTRAINT fk_runs_schedule_id FOREIGN KEY(schedule_id) REFERENCES schedules (id) ON DELETE CASCADE, 
	CONSTRAINT ck_runs_outcome CHECK (outcome IN ('pending', 'promoted', 'rejected', 'skipped', 'failed'))
);
CREATE TABLE schedules (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	name VARCHAR NOT NULL, 
	cron VARCHAR NOT NULL, 
	timezone VARCHAR NOT NULL, 
	next_run_at DATETIME, 
	source VARCHAR, 
	job JSON NOT NULL, 
	promotion JSON NOT NULL, 
	keep_versions INTEGER, 
	warnings JSON NOT NULL, 
	CONSTRAINT pk_schedules PRIMARY KEY (id), 
	CONSTRAINT uq_schedules_name UNIQUE (name)
);
INSERT INTO "schedules" VALUES('sch_0663c7c4cb542c81f1de8626','2026-12-29 15:51:51.565371','weekly','0 3 * * 1','UTC',NULL,NULL,'{"dataset": "churn", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','{"alias": "champion", "metric": null, "min_gain": 0.0, "min_rows": 50, "dataset": null}',NULL,'["The job holds out 21 rows; models are rejected until 50 can be judged on."]');
CREATE TABLE studies (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	idempotency_key VARCHAR, 
	request_digest VARCHAR, 
	kind VARCHAR NOT NULL, 
	request JSON NOT NULL, 
	job JSON NOT NULL, 
	outline JSON NOT NULL, 
	settings JSON NOT NULL, 
	larger_is_better BOOLEAN NOT NULL, 
	warnings JSON NOT NULL, 
	status VARCHAR NOT NULL, 
	claims INTEGER NOT NULL, 
	takeovers INTEGER NOT NULL, 
	lease_expires_at DATETIME, 
	jobs_done INTEGER NOT NULL, 
	job_count INTEGER, 
	started_at DATETIME, 
	finished_at DATETIME, 
	result JSON, 
	score DOUBLE, 
	model_id VARCHAR, 
	error JSON, 
	CONSTRAINT pk_studies PRIMARY KEY (id), 
	CONSTRAINT uq_studies_idempotency_key UNIQUE (idempotency_key), 
	CONSTRAINT ck_studies_status CHECK (status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled'))
);
CREATE TABLE version_counters (
	kind VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	last_version INTEGER NOT NULL, 
	CONSTRAINT pk_version_counters PRIMARY KEY (kind, name)
);
INSERT INTO "version_counters" VALUES('datasets','churn',1);
INSERT INTO "version_counters" VALUES('models','churn',1);
CREATE TABLE webhook_deliveries (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	webhook_id VARCHAR NOT NULL, 
	body VARCHAR NOT NULL, 
	status VARCHAR NOT NULL, 
	claims INTEGER NOT NULL, 
	attempts JSON NOT NULL, 
	next_attempt_at DATETIME, 
	finished_at DATETIME, 
	CONSTRAINT pk_webhook_deliveries PRIMARY KEY (id), 
	CONSTRAINT fk_webhook_deliveries_webhook_id FOREIGN KEY(webhook_id) REFERENCES webhooks (id) ON DELETE CASCADE, 
	CONSTRAINT ck_webhook_deliveries_status CHECK (status IN ('pending', 'delivered', 'failed'))
);
CREATE TABLE webhooks (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	url VARCHAR NOT NULL, 
	events JSON NOT NULL, 
	secret VARCHAR NOT NULL, 
	CONSTRAINT pk_webhooks PRIMARY KEY (id)
);
CREATE TABLE workers (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	hostname VARCHAR NOT NULL, 
	pid INTEGER NOT NULL, 
	device VARCHAR NOT NULL, 
	memory_bytes BIGINT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	lease_expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_workers PRIMARY KEY (id)
);
CREATE INDEX ix_jobs_status_id ON jobs (status, id);
CREATE INDEX ix_jobs_dataset_id_id ON jobs (dataset_id, id);
CREATE INDEX ix_jobs_with_snapshots ON jobs (status) WHERE snapshots IS NOT NULL;
CREATE INDEX ix_alias_moves_name_alias ON alias_moves (name, alias);
CREATE INDEX ix_runs_schedule_id_id ON runs (schedule_id, id);
CREATE UNIQUE INDEX uq_runs_one_pending ON runs (schedule_id) WHERE outcome = 'pending';
CREATE INDEX ix_webhook_deliveries_webhook_id_id ON webhook_deliveries (webhook_id, id);
CREATE INDEX ix_webhook_deliveries_next_attempt_at ON webhook_deliveries (next_attempt_at);
CREATE INDEX ix_webhook_deliveries_finished_at ON webhook_deliveries (finished_at);
CREATE INDEX ix_studies_status_id ON studies (status, id);
CREATE INDEX ix_jobs_study_id ON jobs (study_id);
COMMIT;
