BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0016');
CREATE TABLE alias_moves (
	number INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	alias VARCHAR NOT NULL, 
	model_id VARCHAR, 
	version INTEGER, 
	reason VARCHAR NOT NULL, 
	moved_at DATETIME NOT NULL, moved_by VARCHAR, 
	CONSTRAINT pk_alias_moves PRIMARY KEY (number)
);
INSERT INTO "alias_moves" VALUES(1,'churn','champion','mdl_06641496bbee997631068228',1,'Set by request.','2027-01-02 11:30:51.942733','key BOOSTYARD_ADMIN_KEY');
INSERT INTO "alias_moves" VALUES(2,'customers','champion','mdl_06641496ccc4ff379da5ba42',1,'Promoted by schedule sch_06641496ca5903c6fe19f26f. There was no champion, and the challenger clearly beats a constant prediction (Logloss 0.4431 against 0.6887 on 285 rows).','2027-01-02 11:30:52.557614','schedule customers');
CREATE TABLE aliases (
	name VARCHAR NOT NULL, 
	alias VARCHAR NOT NULL, 
	model_id VARCHAR NOT NULL, 
	previous_model_id VARCHAR, 
	CONSTRAINT pk_aliases PRIMARY KEY (name, alias), 
	CONSTRAINT fk_aliases_model_id FOREIGN KEY(model_id) REFERENCES models (id)
);
INSERT INTO "aliases" VALUES('churn','champion','mdl_06641496bbee997631068228',NULL);
INSERT INTO "aliases" VALUES('customers','champion','mdl_06641496ccc4ff379da5ba42',NULL);
CREATE TABLE api_keys (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	name VARCHAR, 
	role VARCHAR NOT NULL, 
	digest VARCHAR NOT NULL, 
	seeded BOOLEAN NOT NULL, 
	revoked_at DATETIME, created_by VARCHAR, 
	CONSTRAINT pk_api_keys PRIMARY KEY (id), 
	CONSTRAINT uq_api_keys_digest UNIQUE (digest), 
	CONSTRAINT ck_api_keys_role CHECK (role IN ('predict', 'read', 'write', 'admin'))
);
INSERT INTO "api_keys" VALUES('key_066414968fdd00581c8731f6','2027-01-02 11:30:48.398210','BOOSTYARD_ADMIN_KEY','admin','a1a63d734b92ae71f5f27e5a3859408bedd839ae391b08f8c6181183439c5675',1,NULL,'operator');
CREATE TABLE audit_entries (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	actor VARCHAR, 
	actor_id VARCHAR, 
	action VARCHAR NOT NULL, 
	subject VARCHAR NOT NULL, 
	subject_id VARCHAR NOT NULL, 
	CONSTRAINT pk_audit_entries PRIMARY KEY (id)
);
INSERT INTO "audit_entries" VALUES('aud_066414968fddced9cad0e290','2027-01-02 11:30:48.398294','operator',NULL,'key.created','BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6');
INSERT INTO "audit_entries" VALUES('aud_06641496babded9fb7926248','2027-01-02 11:30:51.208200','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','dataset.created','churn@1','ds_06641496b9abb376e7c4b350');
INSERT INTO "audit_entries" VALUES('aud_06641496bba8dddf480b9d48','2027-01-02 11:30:51.268333','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','job.submitted','job_06641496bb92bb56e55b64fc','job_06641496bb92bb56e55b64fc');
INSERT INTO "audit_entries" VALUES('aud_06641496c5f3a59895dfc889','2027-01-02 11:30:51.942849','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','alias.moved','churn@champion','mdl_06641496bbee997631068228');
INSERT INTO "audit_entries" VALUES('aud_06641496c65cbc64cf65630c','2027-01-02 11:30:51.969731','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','schedule.created','weekly','sch_06641496c65bd52a706b57ae');
INSERT INTO "audit_entries" VALUES('aud_06641496ca199fa02eb626bc','2027-01-02 11:30:52.214717','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','dataset.created','customers@1','ds_06641496c9f9d6c295e44608');
INSERT INTO "audit_entries" VALUES('aud_06641496ca5a18bd91bbc326','2027-01-02 11:30:52.231203','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','schedule.created','customers','sch_06641496ca5903c6fe19f26f');
INSERT INTO "audit_entries" VALUES('aud_06641496ca97bf99365a28db','2027-01-02 11:30:52.246997','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','schedule.run','customers','sch_06641496ca5903c6fe19f26f');
INSERT INTO "audit_entries" VALUES('aud_06641496cca629c57737319f','2027-01-02 11:30:52.381767','schedule customers','sch_06641496ca5903c6fe19f26f','job.submitted','job_06641496cc782d922e12ba3b','job_06641496cc782d922e12ba3b');
INSERT INTO "audit_entries" VALUES('aud_06641496cf5572cfe7529d5e','2027-01-02 11:30:52.557708','schedule customers','sch_06641496ca5903c6fe19f26f','alias.moved','customers@champion','mdl_06641496ccc4ff379da5ba42');
INSERT INTO "audit_entries" VALUES('aud_06641496d0423fdac2e018a6','2027-01-02 11:30:52.618326','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','dataset.created','customers@2','ds_06641496d01a6c4a0755a72f');
INSERT INTO "audit_entries" VALUES('aud_06641496d06153351aa01857','2027-01-02 11:30:52.626268','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','schedule.run','customers','sch_06641496ca5903c6fe19f26f');
INSERT INTO "audit_entries" VALUES('aud_06641496d27715e0437e3737','2027-01-02 11:30:52.762910','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','monitor.changed','customers','mon_06641496d2728bbe41ac386e');
INSERT INTO "audit_entries" VALUES('aud_06641496d7580f02213267ca','2027-01-02 11:30:53.082656','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','labels.added','customers','mon_06641496d2728bbe41ac386e');
INSERT INTO "audit_entries" VALUES('aud_0664149726a646cd846ae8c7','2027-01-02 11:30:58.280019','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','job.submitted','job_0664149726a1968629a15f7e','job_0664149726a1968629a15f7e');
INSERT INTO "audit_entries" VALUES('aud_0664149728f2d26f87ff6741','2027-01-02 11:30:58.430708','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','model.threshold_set','customers@2','mdl_066414972891b047cc180643');
INSERT INTO "audit_entries" VALUES('aud_0664149729a6a804cfb091db','2027-01-02 11:30:58.476727','key BOOSTYARD_ADMIN_KEY','key_066414968fdd00581c8731f6','study.submitted','std_06641497299ff686c2fc7af0','std_06641497299ff686c2fc7af0');
CREATE TABLE batches (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	schedule_id VARCHAR NOT NULL, 
	run_id VARCHAR NOT NULL, 
	dataset VARCHAR NOT NULL, 
	rows BIGINT NOT NULL, 
	reason VARCHAR NOT NULL, 
	status VARCHAR NOT NULL, 
	CONSTRAINT pk_batches PRIMARY KEY (id), 
	CONSTRAINT fk_batches_schedule_id FOREIGN KEY(schedule_id) REFERENCES schedules (id) ON DELETE CASCADE
);
INSERT INTO "batches" VALUES('bat_06641496d0f868e59c5ba500','2027-01-02 11:30:52.672137','sch_06641496ca5903c6fe19f26f','run_06641496d05eeb9bf1fc6ea0','customers@2',300,'The 300 new rows of customers@2, from row 1501 to row 1800, are suspect: their labels run against the champion''s scores (rank correlation -0.77, where 0.73 is usual for such rows), as flipped or swapped labels do.','set_aside');
CREATE TABLE borrowed_folders (
	id VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	first_version INTEGER NOT NULL, 
	last_version INTEGER NOT NULL, 
	CONSTRAINT pk_borrowed_folders PRIMARY KEY (id)
);
INSERT INTO "borrowed_folders" VALUES('ds_06641496c9f9d6c295e44608','customers',1,2);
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
	digest VARCHAR NOT NULL, format VARCHAR, read_options JSON DEFAULT '{}' NOT NULL, created_by VARCHAR, 
	CONSTRAINT pk_datasets PRIMARY KEY (id), 
	CONSTRAINT uq_datasets_name_version UNIQUE (name, version), 
	CONSTRAINT uq_datasets_idempotency_key UNIQUE (idempotency_key)
);
INSERT INTO "datasets" VALUES('ds_06641496b9abb376e7c4b350','2027-01-02 11:30:51.201526','churn',1,120,'[{"name": "age", "type": "numeric", "reason": "Its values are all numbers.", "missing": 0, "distinct": 53, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "plan", "type": "categorical", "reason": "Its cells are not numbers, dates or true and false.", "missing": 0, "distinct": 3, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "zip", "type": "categorical", "reason": "As numbers, its cells would lose leading zeros, letters or last digits.", "missing": 0, "distinct": 5, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "joined", "type": "datetime", "reason": "Its values are all dates.", "missing": 0, "distinct": 84, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "churned", "type": "categorical", "reason": "Its values are all yes and no. A job reads a feature as booleans, and keeps a target''s labels as typed.", "missing": 0, "distinct": 2, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": true}]','["Column ''zip'' is read as categorical, to keep its leading zeros, codes or long ids as typed. `column_types` can make it numeric."]',NULL,NULL,'07f45f2afa06b3620be2e44465544d4541b4abf6fd72cb0c5bf5527d04a3577a','csv','{"separator": ",", "encoding": "utf-8", "header": 1}','key BOOSTYARD_ADMIN_KEY');
INSERT INTO "datasets" VALUES('ds_06641496c9f9d6c295e44608','2027-01-02 11:30:52.212521','customers',1,1500,'[{"name": "customer", "type": "numeric", "reason": "Its values are all numbers.", "missing": 0, "distinct": 1500, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "age", "type": "numeric", "reason": "Its values are all numbers.", "missing": 0, "distinct": 62, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "spend", "type": "numeric", "reason": "Its values are all numbers. They have a decimal point, as some cells show.", "missing": 0, "distinct": 1390, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "plan", "type": "categorical", "reason": "Its cells are not numbers, dates or true and false.", "missing": 0, "distinct": 3, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "churned", "type": "categorical", "reason": "Its values are all yes and no. A job reads a feature as booleans, and keeps a target''s labels as typed.", "missing": 0, "distinct": 2, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": true}]','[]',NULL,NULL,'19c148c8c157972ac16cbd7fe8cc6ea15e5b900219b8dcf38129ea7d3a16532a','csv','{"separator": ",", "encoding": "utf-8", "header": 1}','key BOOSTYARD_ADMIN_KEY');
INSERT INTO "datasets" VALUES('ds_06641496d01a6c4a0755a72f','2027-01-02 11:30:52.613125','customers',2,1800,'[{"name": "customer", "type": "numeric", "reason": "Its values are all numbers.", "missing": 0, "distinct": 1800, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "age", "type": "numeric", "reason": "Its values are all numbers.", "missing": 0, "distinct": 62, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "spend", "type": "numeric", "reason": "Its values are all numbers. They have a decimal point, as some cells show.", "missing": 0, "distinct": 1647, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "plan", "type": "categorical", "reason": "Its cells are not numbers, dates or true and false.", "missing": 0, "distinct": 3, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "churned", "type": "categorical", "reason": "Its values are all yes and no. A job reads a feature as booleans, and keeps a target''s labels as typed.", "missing": 0, "distinct": 2, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": true}]','[]',NULL,NULL,'9a9745ea6f2a43ce5a898e5151161ffbd11304e165346ff0394c5c271152cb73',NULL,'{"separator": ",", "encoding": "utf-8", "header": 1}','key BOOSTYARD_ADMIN_KEY');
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
INSERT INTO "job_metrics" VALUES('job_06641496bb92bb56e55b64fc',0,1.5614789990650024265e-03,4.14501697933618851177e-02,'{"Logloss": 0.4293390076168951}','{"Logloss": 0.659445808705995}');
INSERT INTO "job_metrics" VALUES('job_06641496bb92bb56e55b64fc',1,0.00176823699803208,5.28172706452261810083e-03,'{"Logloss": 0.33066149091895575}','{"Logloss": 0.8413420037870898}');
INSERT INTO "job_metrics" VALUES('job_06641496bb92bb56e55b64fc',2,1.93642799786175601184e-03,4.17507241901617087709e-03,'{"Logloss": 0.2941805128957652}','{"Logloss": 0.9054279516227285}');
INSERT INTO "job_metrics" VALUES('job_06641496bb92bb56e55b64fc',3,2.09239099785918369889e-03,3.99205960120801138513e-03,'{"Logloss": 0.2674602120152421}','{"Logloss": 0.9443286509624574}');
INSERT INTO "job_metrics" VALUES('job_06641496bb92bb56e55b64fc',4,2.29844799832790158689e-03,3.86976678397111389928e-03,'{"Logloss": 0.2236074924534831}','{"Logloss": 0.979483594336896}');
INSERT INTO "job_metrics" VALUES('job_06641496bb92bb56e55b64fc',5,3.2710989980841986835e-03,5.26302809697826341761e-03,'{"Logloss": 0.20906512851567088}','{"Logloss": 0.9696981689915285}');
INSERT INTO "job_metrics" VALUES('job_06641496bb92bb56e55b64fc',6,4.2232589985360391438e-03,0.00596599045016002,'{"Logloss": 0.204264661167792}','{"Logloss": 0.9805234056741137}');
INSERT INTO "job_metrics" VALUES('job_06641496bb92bb56e55b64fc',7,4.38905599730787798762e-03,5.569458884050930772e-03,'{"Logloss": 0.1844082937672425}','{"Logloss": 0.9950418798866976}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',0,2.23701700087985955178e-03,2.19945720926014831597e-01,'{"Logloss": 0.6372143593293662}','{"Logloss": 0.63545625253514}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',1,2.5667890004115179181e-03,3.20937366951612734755e-02,'{"Logloss": 0.6012635376522988}','{"Logloss": 0.6032303636238731}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',2,2.81694200020865537226e-03,2.41932790665520813799e-02,'{"Logloss": 0.577099528567319}','{"Logloss": 0.5772995529402494}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',3,3.06253800226841121912e-03,2.39375001436223713846e-02,'{"Logloss": 0.548238030517376}','{"Logloss": 0.557038879480031}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',4,3.40686200070194900035e-03,2.38036076359689381665e-02,'{"Logloss": 0.5407800975086452}','{"Logloss": 0.5516435003727073}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',5,4.58930500099086202681e-03,3.16430783296923062719e-02,'{"Logloss": 0.515413837633403}','{"Logloss": 0.5312488945594032}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',6,7.11254899943014606833e-03,3.46391276155226940369e-02,'{"Logloss": 0.5110544199758924}','{"Logloss": 0.527254752551435}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',7,7.4470979998295661062e-03,3.42301228548672620277e-02,'{"Logloss": 0.48781661021496076}','{"Logloss": 0.5091404610120853}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',8,7.70156699945800937712e-03,3.21489839825741807732e-02,'{"Logloss": 0.4772985363286212}','{"Logloss": 0.49945453992965644}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',9,7.93988300210912711918e-03,3.07110603249766203615e-02,'{"Logloss": 0.4638254768496149}','{"Logloss": 0.4874015661417513}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',10,8.17396200000075623393e-03,2.90446876926400733565e-02,'{"Logloss": 0.45931708951417}','{"Logloss": 0.4847252765235671}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',11,0.00840152100136038,2.8512370768366067375e-02,'{"Logloss": 0.4520699956079215}','{"Logloss": 0.48222882586482163}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',12,8.62744800178916193544e-03,2.7993195552312777341e-02,'{"Logloss": 0.4458021257611192}','{"Logloss": 0.47606404656836215}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',13,8.85366500006057322025e-03,2.602653309239727486e-02,'{"Logloss": 0.4371432533595072}','{"Logloss": 0.4676493319456501}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',14,0.00909228100135806,2.44588488533253566037e-02,'{"Logloss": 0.43405838277588393}','{"Logloss": 0.46425577062724555}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',15,0.00932382700193557,2.3914429393469750773e-02,'{"Logloss": 0.42850406717771267}','{"Logloss": 0.45974345236611297}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',16,9.53501199910533614456e-03,2.34970549602969841496e-02,'{"Logloss": 0.4260671011257693}','{"Logloss": 0.45928800467632186}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',17,9.78986200061626732349e-03,2.32942851420734828304e-02,'{"Logloss": 0.4229605094250905}','{"Logloss": 0.4593712841603354}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',18,1.00123240008542779833e-02,2.3051530137093285272e-02,'{"Logloss": 0.41755154402062084}','{"Logloss": 0.4570523937331982}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',19,1.02244800000335089862e-02,2.27960516740158374016e-02,'{"Logloss": 0.4156676063328554}','{"Logloss": 0.4541594314334027}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',20,1.04289949995290953665e-02,2.25311398779956158222e-02,'{"Logloss": 0.4139753642257199}','{"Logloss": 0.4547962388159219}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',21,1.06470600003376603126e-02,2.22829564786580815172e-02,'{"Logloss": 0.4121751021625351}','{"Logloss": 0.4562311450955023}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',22,1.09994560007180552929e-02,2.22006138195326857553e-02,'{"Logloss": 0.4078332202540766}','{"Logloss": 0.45191354104258397}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',23,1.12829489989962894469e-02,2.20332057257132570005e-02,'{"Logloss": 0.40659254292871116}','{"Logloss": 0.4529437742670457}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',24,1.15054210000380408018e-02,2.17904630674043489624e-02,'{"Logloss": 0.40519121471657243}','{"Logloss": 0.45307898436519817}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',25,1.17368560022441670298e-02,2.1558785842631707913e-02,'{"Logloss": 0.4048464324439005}','{"Logloss": 0.4528255097515399}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',26,1.19470089994138106703e-02,2.13008345375671134802e-02,'{"Logloss": 0.403218547986125}','{"Logloss": 0.4534990490732849}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',27,1.216700700024375692e-02,2.10550375580090612381e-02,'{"Logloss": 0.4013541131442706}','{"Logloss": 0.4534581984379831}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',28,1.23946269995940383523e-02,2.08186504531674698714e-02,'{"Logloss": 0.40005301085814776}','{"Logloss": 0.4517585685563091}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',29,1.25729530009266454726e-02,2.05214065606497443605e-02,'{"Logloss": 0.40005301067455273}','{"Logloss": 0.4517585718470411}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',30,1.27855200007616076618e-02,2.02664355057892466016e-02,'{"Logloss": 0.3974328854899858}','{"Logloss": 0.44958148081905264}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',31,1.29838259999814908951e-02,1.99938582773298810513e-02,'{"Logloss": 0.39663628559369474}','{"Logloss": 0.448555409349718}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',32,1.31907140021212399005e-02,1.9731876114203683592e-02,'{"Logloss": 0.3951900742372895}','{"Logloss": 0.4474925403324534}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',33,1.33980430000519845634e-02,1.94704383903256325605e-02,'{"Logloss": 0.3939471370108954}','{"Logloss": 0.4469855422157537}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',34,1.36253820019192062318e-02,1.92337043750111340301e-02,'{"Logloss": 0.3933163790177129}','{"Logloss": 0.4449923471376224}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',35,1.38913890004914719611e-02,1.90447086272337237633e-02,'{"Logloss": 0.39274961987124585}','{"Logloss": 0.4450001756614852}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',36,1.4095172999077476561e-02,1.87788943609547599733e-02,'{"Logloss": 0.39079796224898494}','{"Logloss": 0.443137157417988}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',37,1.43105440001818351447e-02,1.85273850360564741601e-02,'{"Logloss": 0.3897288924094377}','{"Logloss": 0.44483663346169333}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',38,0.0144984350008599,1.82419497847059776385e-02,'{"Logloss": 0.3880412456671656}','{"Logloss": 0.44494066031505586}');
INSERT INTO "job_metrics" VALUES('job_06641496cc782d922e12ba3b',39,1.47260840021772310137e-02,1.80055984847619816868e-02,'{"Logloss": 0.3880395254417631}','{"Logloss": 0.44494037601792447}');
INSERT INTO "job_metrics" VALUES('job_0664149726a1968629a15f7e',0,1.98687400188646279275e-03,5.36704546898238155083e-02,'{"RMSE": 28.24282723370289}','{"RMSE": 28.741878805665635}');
INSERT INTO "job_metrics" VALUES('job_0664149726a1968629a15f7e',1,2.20584999988204799592e-03,5.69611543076255742723e-03,'{"RMSE": 28.16551100104343}','{"RMSE": 28.725558037071604}');
INSERT INTO "job_metrics" VALUES('job_0664149726a1968629a15f7e',2,2.35538299966719932854e-03,3.82707186061079186398e-03,'{"RMSE": 28.030382178407336}','{"RMSE": 28.56867682278358}');
INSERT INTO "job_metrics" VALUES('job_0664149726a1968629a15f7e',3,2.50341400169418193399e-03,3.67565979774202647445e-03,'{"RMSE": 27.995426774976607}','{"RMSE": 28.501317581080766}');
INSERT INTO "job_metrics" VALUES('job_0664149726a1968629a15f7e',4,2.66495500181918032467e-03,3.54114931714767612255e-03,'{"RMSE": 27.97954617288705}','{"RMSE": 28.533859697776574}');
INSERT INTO "job_metrics" VALUES('job_0664149726a1968629a15f7e',5,0.00366283300172654,4.64214563396306116593e-03,'{"RMSE": 27.964469804666365}','{"RMSE": 28.562621093977263}');
INSERT INTO "job_metrics" VALUES('job_0664149726a1968629a15f7e',6,4.68352600000798702239e-03,5.94330619763523866627e-03,'{"RMSE": 27.929934269822077}','{"RMSE": 28.563468180226682}');
INSERT INTO "job_metrics" VALUES('job_0664149726a1968629a15f7e',7,4.82181199913611635565e-03,5.53523650524362798713e-03,'{"RMSE": 27.898888793411935}','{"RMSE": 28.56570339298894}');
INSERT INTO "job_metrics" VALUES('job_066414972979a89e350e870d',0,2.78206000075442716479e-03,3.33847200090531259775e-02,'{"Logloss": 0.5067288037992934}','{"Logloss": 0.4911584835122558}');
INSERT INTO "job_metrics" VALUES('job_066414972979a89e350e870d',1,3.58910399882006458938e-03,8.87748397872201167047e-03,'{"Logloss": 0.43792732784894756}','{"Logloss": 0.4654207040755228}');
INSERT INTO "job_metrics" VALUES('job_066414972979a89e350e870d',2,3.90014699951279908418e-03,3.11043000692734494805e-03,'{"Logloss": 0.3384064388059711}','{"Logloss": 0.3896352451843377}');
INSERT INTO "job_metrics" VALUES('job_066414972979a89e350e870d',3,0.00406068699885509,2.79938700623461045324e-03,'{"Logloss": 0.2926823108184803}','{"Logloss": 0.38142590051179415}');
INSERT INTO "job_metrics" VALUES('job_066414972979a89e350e870d',4,4.29663899922161363065e-03,1.88761600293219089508e-03,'{"Logloss": 0.26027762860197357}','{"Logloss": 0.3593040685591691}');
INSERT INTO "job_metrics" VALUES('job_066414972979a89e350e870d',5,5.86189299792749807238e-03,2.17730100484914146363e-03,'{"Logloss": 0.2483870888751675}','{"Logloss": 0.38315157512224246}');
INSERT INTO "job_metrics" VALUES('job_066414972979a89e350e870d',6,7.19508199836127460002e-03,3.35426099627511575818e-03,'{"Logloss": 0.24836519995505577}','{"Logloss": 0.3825652612181952}');
INSERT INTO "job_metrics" VALUES('job_066414972979a89e350e870d',7,7.38348300001234747469e-03,2.2567316652081594909e-03,'{"Logloss": 0.226759111312479}','{"Logloss": 0.40266669069491445}');
INSERT INTO "job_metrics" VALUES('job_06641497299ee201a1beb6f0',0,2.24056200022459961473e-03,2.68867440026951953768e-02,'{"Logloss": 0.4890469484490285}','{"Logloss": 0.5270881862429145}');
INSERT INTO "job_metrics" VALUES('job_06641497299ee201a1beb6f0',1,2.43129599766689352691e-03,2.09807397186523303389e-03,'{"Logloss": 0.32895165721034497}','{"Logloss": 0.44156385945122534}');
INSERT INTO "job_metrics" VALUES('job_06641497299ee201a1beb6f0',2,2.56961299965041689574e-03,1.38317001983523368835e-03,'{"Logloss": 0.28615456411704404}','{"Logloss": 0.4474046682927592}');
INSERT INTO "job_metrics" VALUES('job_06641497299ee201a1beb6f0',3,2.81858399830525740981e-03,1.71660597698064520955e-03,'{"Logloss": 0.261405458586005}','{"Logloss": 0.4554432160838497}');
INSERT INTO "job_metrics" VALUES('job_06641497299ee201a1beb6f0',4,3.01478699839208275079e-03,1.52587197953835129737e-03,'{"Logloss": 0.2435607548108818}','{"Logloss": 0.43365265700529915}');
INSERT INTO "job_metrics" VALUES('job_06641497299ee201a1beb6f0',5,0.00396560499939369,1.3734210006077773869e-03,'{"Logloss": 0.21158691291357862}','{"Logloss": 0.4434660149263982}');
INSERT INTO "job_metrics" VALUES('job_06641497299ee201a1beb6f0',6,4.74634899728698655962e-03,1.33552199622499756515e-03,'{"Logloss": 0.18137112228389898}','{"Logloss": 0.4512100726998974}');
INSERT INTO "job_metrics" VALUES('job_06641497299ee201a1beb6f0',7,0.00488699899869971,1.05984666030659968431e-03,'{"Logloss": 0.14193289195113146}','{"Logloss": 0.45488815158825047}');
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
	request_digest VARCHAR, pairs_dataset_id VARCHAR, study_id VARCHAR, part JSON, findings JSON, run_id VARCHAR, row_selection VARCHAR, created_by VARCHAR, tags JSON DEFAULT '{}' NOT NULL, description VARCHAR DEFAULT '' NOT NULL, search_text VARCHAR DEFAULT '' NOT NULL, 
	CONSTRAINT pk_jobs PRIMARY KEY (id), 
	CONSTRAINT uq_jobs_idempotency_key UNIQUE (idempotency_key), 
	CONSTRAINT ck_jobs_status CHECK (status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled'))
);
INSERT INTO "jobs" VALUES('job_06641496bb92bb56e55b64fc','2027-01-02 11:30:51.268235','{"dataset": "ds_06641496b9abb376e7c4b350", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','ds_06641496b9abb376e7c4b350',NULL,NULL,'churn',NULL,'{"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}','[]','succeeded',1,0,'wrk_06641496ab85d60a5d1bf88a','cpu','2027-01-02 11:30:51.268235','2027-01-02 11:31:21.903347','2027-01-02 11:30:51.286169','2027-01-02 11:30:51.909392',8,6.23627099776058457791e-03,0.0,NULL,NULL,0,'iterations','mdl_06641496bbee997631068228',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'key BOOSTYARD_ADMIN_KEY','{}','','');
INSERT INTO "jobs" VALUES('job_06641496cc782d922e12ba3b','2027-01-02 11:30:52.381622','{"dataset": "ds_06641496c9f9d6c295e44608", "target": "churned", "id_column": "customer", "params": {"iterations": 40, "learning_rate": 0.15, "depth": 4, "thread_count": 1}}','ds_06641496c9f9d6c295e44608',NULL,NULL,'customers',NULL,'{"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 40, "learning_rate": 0.15, "depth": 4, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 0.8, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 2, "use_best_model": true, "best_model_min_trees": 1, "thread_count": 1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}','[]','succeeded',1,0,'wrk_06641496ab85d60a5d1bf88a','cpu','2027-01-02 11:30:52.381622','2027-01-02 11:31:22.488704','2027-01-02 11:30:52.389631','2027-01-02 11:30:52.491522',40,3.314432500337716192e-02,0.0,NULL,NULL,36,'iterations','mdl_06641496ccc4ff379da5ba42',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'run_06641496ca8e0158fc935bd9','schedules/sch_06641496ca5903c6fe19f26f/run_06641496ca8e0158fc935bd9-1/selection.npz','schedule customers','{}','','');
INSERT INTO "jobs" VALUES('job_0664149726a1968629a15f7e','2027-01-02 11:30:58.279877','{"dataset": "ds_06641496c9f9d6c295e44608", "target": "spend", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}, "model_name": "spend", "tags": {"commit": "4f2a9c1"}}','ds_06641496c9f9d6c295e44608',NULL,NULL,'spend',NULL,'{"loss_function": "RMSE", "eval_metric": "RMSE", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": true, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 0.8, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 1, "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "ctr_target_border_count": 1, "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 2, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}','["Column ''customer'' is different in every row, like an id. If it is one, add it to ignored_features."]','succeeded',1,0,'wrk_06641496ab85d60a5d1bf88a','cpu','2027-01-02 11:30:58.279877','2027-01-02 11:31:28.368877','2027-01-02 11:30:58.283703','2027-01-02 11:30:58.374082',8,8.28304400056367740035e-03,0.0,'[{"folder": "jobs/job_0664149726a1968629a15f7e/snapshots/1-0", "pass_number": 0, "trees": 8, "elapsed_seconds": 0.004821811999136116}]',NULL,3,'iterations','mdl_0664149726b4b784dc1ea61a',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'key BOOSTYARD_ADMIN_KEY','{"commit": "4f2a9c1"}','','commit=4f2a9c1
');
INSERT INTO "jobs" VALUES('job_066414972979a89e350e870d','2027-01-02 11:30:58.479610','{"dataset": "ds_06641496b9abb376e7c4b350", "target": "churned", "eval_fraction": 0.0, "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','ds_06641496b9abb376e7c4b350',NULL,NULL,'churn',NULL,'{"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}','[]','succeeded',1,0,'wrk_06641496ab85d60a5d1bf88a','cpu','2027-01-02 11:30:58.479610','2027-01-02 11:31:28.540857','2027-01-02 11:30:58.485456','2027-01-02 11:30:58.542919',8,7.38348300001234747469e-03,0.0,NULL,NULL,4,'iterations',NULL,NULL,NULL,NULL,NULL,NULL,'std_06641497299ff686c2fc7af0','{"version": 1, "role": "fold", "number": 0, "params": {}, "fold": [0, 2], "bars": {}, "details": {}}','{"score": 0.3593040685591691, "tree_count": 5}',NULL,NULL,'key BOOSTYARD_ADMIN_KEY','{}','','');
INSERT INTO "jobs" VALUES('job_06641497299ee201a1beb6f0','2027-01-02 11:30:58.481105','{"dataset": "ds_06641496b9abb376e7c4b350", "target": "churned", "eval_fraction": 0.0, "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','ds_06641496b9abb376e7c4b350',NULL,NULL,'churn',NULL,'{"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}','[]','succeeded',1,0,'wrk_06641496ab85d60a5d1bf88a','cpu','2027-01-02 11:30:58.481105','2027-01-02 11:31:28.590066','2027-01-02 11:30:58.556093','2027-01-02 11:30:58.592416',8,0.00488699899869971,0.0,NULL,NULL,4,'iterations',NULL,NULL,NULL,NULL,NULL,NULL,'std_06641497299ff686c2fc7af0','{"version": 1, "role": "fold", "number": 1, "params": {}, "fold": [1, 2], "bars": {}, "details": {}}','{"score": 0.43365265700529915, "tree_count": 5}',NULL,NULL,'key BOOSTYARD_ADMIN_KEY','{}','','');
CREATE TABLE label_uploads (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	monitor_id VARCHAR NOT NULL, 
	id_column VARCHAR NOT NULL, 
	served_before DATETIME NOT NULL, 
	labels BIGINT NOT NULL, 
	matched BIGINT, 
	CONSTRAINT pk_label_uploads PRIMARY KEY (id), 
	CONSTRAINT fk_label_uploads_monitor_id FOREIGN KEY(monitor_id) REFERENCES monitors (id) ON DELETE CASCADE
);
INSERT INTO "label_uploads" VALUES('lbl_06641496d73d7c54f780108c','2027-01-02 11:30:53.075827','mon_06641496d2728bbe41ac386e','customer','2027-01-02 11:30:53.075827',60,60);
CREATE TABLE log_files (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	monitor_id VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	version INTEGER NOT NULL, 
	outputs VARCHAR NOT NULL, 
	first_at DATETIME NOT NULL, 
	last_at DATETIME NOT NULL, 
	rows BIGINT NOT NULL, 
	size BIGINT NOT NULL, 
	last_round INTEGER NOT NULL, 
	CONSTRAINT pk_log_files PRIMARY KEY (id), 
	CONSTRAINT fk_log_files_monitor_id FOREIGN KEY(monitor_id) REFERENCES monitors (id) ON DELETE CASCADE
);
INSERT INTO "log_files" VALUES('log_06641496d31ade16bf134f96','2027-01-02 11:30:52.805237','mon_06641496d2728bbe41ac386e','served',1,'f3aa310038affd94','2027-01-02 11:30:52.772276','2027-01-02 11:30:52.772276',100,5878,0);
INSERT INTO "log_files" VALUES('log_06641497239395c1feb13f36','2027-01-02 11:30:58.078966','mon_06641496d2728bbe41ac386e','labelled',1,'f3aa310038affd94','2027-01-02 11:30:52.772276','2027-01-02 11:30:52.772276',60,4706,1);
CREATE TABLE models (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	name VARCHAR NOT NULL, 
	version INTEGER NOT NULL, 
	job_id VARCHAR, 
	dataset_id VARCHAR, 
	details JSON NOT NULL, gate VARCHAR, created_by VARCHAR, tags JSON DEFAULT '{}' NOT NULL, description VARCHAR DEFAULT '' NOT NULL, search_text VARCHAR DEFAULT '' NOT NULL, 
	CONSTRAINT pk_models PRIMARY KEY (id), 
	CONSTRAINT uq_models_name_version UNIQUE (name, version)
);
INSERT INTO "models" VALUES('mdl_06641496bbee997631068228','2027-01-02 11:30:51.908589','churn',1,'job_06641496bb92bb56e55b64fc','ds_06641496b9abb376e7c4b350','{"target": "churned", "loss_function": "Logloss", "output": "binary", "output_names": null, "tree_count": 1, "features": ["age", "joined", "plan", "zip"], "column_order": ["age", "plan", "zip", "joined"], "column_types": {"age": "numeric", "joined": "datetime", "plan": "categorical", "zip": "categorical"}, "baseline": [], "identity_columns": ["age", "joined", "plan", "zip"], "refit": true, "classes": ["no", "yes"], "positive_label": "yes", "threshold": null, "max_interval": null, "metrics": {"learn": {"Logloss": 0.4886230535770565}, "eval": {"Logloss": 0.659445808705995}}, "params": {"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 1, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": false, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}, "fingerprint": "0e794780071f054ef1c7674d26d98190d66b3ea8cd0bc6b849d9775d0b7eddff"}',NULL,'key BOOSTYARD_ADMIN_KEY','{}','','');
INSERT INTO "models" VALUES('mdl_06641496ccc4ff379da5ba42','2027-01-02 11:30:52.491144','customers',1,'job_06641496cc782d922e12ba3b','ds_06641496c9f9d6c295e44608','{"target": "churned", "loss_function": "Logloss", "output": "binary", "output_names": null, "tree_count": 37, "features": ["age", "plan", "spend"], "column_order": ["age", "spend", "plan"], "column_types": {"age": "numeric", "plan": "categorical", "spend": "numeric"}, "baseline": [], "identity_columns": ["customer"], "refit": true, "classes": ["no", "yes"], "positive_label": "yes", "threshold": null, "max_interval": null, "metrics": {"learn": {"Logloss": 0.403529638624997}, "eval": {"Logloss": 0.443137157417988}}, "params": {"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 37, "learning_rate": 0.15, "depth": 4, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 0.8, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 2, "use_best_model": false, "thread_count": 1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}, "fingerprint": "2688f4cc5693a62ad5ee3084b18f35d399ae3142a1b35ef29407eb1fdb577db2"}','promoted','schedule customers','{}','','');
INSERT INTO "models" VALUES('mdl_0664149726b4b784dc1ea61a','2027-01-02 11:30:58.373349','spend',1,'job_0664149726a1968629a15f7e','ds_06641496c9f9d6c295e44608','{"target": "spend", "loss_function": "RMSE", "output": "value", "output_names": null, "tree_count": 4, "features": ["age", "churned", "customer", "plan"], "column_order": ["customer", "age", "plan", "churned"], "column_types": {"age": "numeric", "churned": "numeric", "customer": "numeric", "plan": "categorical"}, "baseline": [], "identity_columns": ["age", "churned", "customer", "plan"], "refit": true, "classes": null, "positive_label": null, "threshold": null, "max_interval": 0.9933774834437086, "metrics": {"learn": {"RMSE": 28.060077361789485}, "eval": {"RMSE": 28.501317581080766}}, "params": {"loss_function": "RMSE", "eval_metric": "RMSE", "metric_period": 1, "iterations": 4, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": true, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 0.8, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 1, "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "ctr_target_border_count": 1, "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 2, "use_best_model": false, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}, "fingerprint": "862f923ebe53dc5b2c5e0cb1e2c9b406a3d1c8766ba4cda8dbad467d7c400d93"}',NULL,'key BOOSTYARD_ADMIN_KEY','{"commit": "4f2a9c1"}','','commit=4f2a9c1
');
INSERT INTO "models" VALUES('mdl_066414972891b047cc180643','2027-01-02 11:30:58.426137','customers',2,'job_06641496cc782d922e12ba3b','ds_06641496c9f9d6c295e44608','{"target": "churned", "loss_function": "Logloss", "output": "binary", "output_names": null, "tree_count": 37, "features": ["age", "plan", "spend"], "column_order": ["age", "spend", "plan"], "column_types": {"age": "numeric", "plan": "categorical", "spend": "numeric"}, "baseline": [], "identity_columns": ["customer"], "refit": true, "classes": ["no", "yes"], "positive_label": "yes", "threshold": 0.3, "max_interval": null, "metrics": {"learn": {"Logloss": 0.403529638624997}, "eval": {"Logloss": 0.443137157417988}}, "params": {"average_permutations": true, "boost_from_average": false, "boosting_type": "Plain", "bootstrap_type": "MVS", "border_count": 254, "combinations_ctr": ["Borders", "Counter"], "data_partition": "FeatureParallel", "depth": 4, "detailed_profile": false, "eval_metric": "Logloss", "feature_border_type": "GreedyLogSum", "fold_permutation_block": 2, "gpu_cat_features_storage": "GpuRam", "gpu_ram_part": 0.95, "grow_policy": "SymmetricTree", "has_time": false, "iterations": 37, "l2_leaf_reg": 3.0, "leaf_estimation_backtracking": "AnyImprovement", "leaf_estimation_iterations": 10, "leaf_estimation_method": "Newton", "learning_rate": 0.15, "loss_function": "Logloss", "max_ctr_complexity": 4, "metric_period": 1, "model_shrink_rate": 0.0, "model_size_reg": 0.5, "nan_mode": "Min", "one_hot_max_size": 2, "permutation_count": 4, "random_seed": 0, "random_strength": 1.0, "rsm": 1.0, "score_function": "Cosine", "simple_ctr": ["Borders", "Counter"], "subsample": 0.8, "thread_count": 1, "use_best_model": false, "threshold": 0.3}, "fingerprint": "7a806a0040072ceb768c714cd9c3ecd987a2018bfbc23e10073b17332d3ab3ad"}','promoted','key BOOSTYARD_ADMIN_KEY','{}','','');
CREATE TABLE monitor_references (
	model_id VARCHAR NOT NULL, 
	content JSON NOT NULL, 
	CONSTRAINT pk_monitor_references PRIMARY KEY (model_id), 
	CONSTRAINT fk_monitor_references_model_id FOREIGN KEY(model_id) REFERENCES models (id) ON DELETE CASCADE
);
INSERT INTO "monitor_references" VALUES('mdl_06641496ccc4ff379da5ba42','{"training": {"importance": {"spend": 61.813039454477554, "age": 31.31229209576538, "plan": 6.874668449757055}, "counts": [1500.0, 667.6852099869025, 439.25586852640686, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 2.0, 7.0, 25.0, 28.0, 13.0, 14.0, 24.0, 14.0, 17.0, 24.0, 21.0, 23.0, 26.0, 26.0, 18.0, 19.0, 26.0, 14.0, 22.0, 25.0, 19.0, 11.0, 15.0, 11.0, 31.0, 24.0, 12.0, 9.0, 33.0, 34.0, 24.0, 8.0, 9.0, 7.0, 5.0, 6.0, 18.0, 12.0, 12.0, 10.0, 13.0, 17.0, 18.0, 8.0, 12.0, 14.0, 8.0, 14.0, 15.0, 6.0, 9.0, 6.0, 6.0, 9.0, 15.0, 9.0, 9.0, 6.0, 7.0, 6.0, 11.0, 7.0, 4.0, 4.0, 7.0, 8.0, 6.0, 8.0, 9.0, 3.0, 3.0, 1.0, 6.0, 15.0, 5.0, 8.0, 11.0, 16.0, 3.0, 6.0, 12.0, 10.0, 24.0, 8.0, 14.0, 12.0, 9.0, 10.0, 14.0, 11.0, 14.0, 15.0, 12.0, 11.0, 12.0, 12.0, 12.0, 11.0, 10.0, 22.0, 17.0, 10.0, 25.0, 11.0, 22.0, 12.0, 17.0, 12.0, 15.0, 15.0, 18.0, 11.0, 3.0, 1.0, 9.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 79.0, 94.0, 68.0, 27.0, 43.0, 22.0, 52.0, 47.0, 29.0, 57.0, 22.0, 29.0, 29.0, 73.0, 18.0, 98.0, 27.0, 36.0, 49.0, 49.0, 67.0, 19.0, 34.0, 29.0, 23.0, 23.0, 31.0, 19.0, 24.0, 51.0, 25.0, 144.0, 34.0, 29.0, 0.0, 0.0, 517.0, 490.0, 493.0, 0.0, 0.0, 228.0, 41.0, 6.0, 18.0, 5.0, 11.0, 19.0, 17.0, 24.0, 6.0, 23.0, 5.0, 11.0, 7.0, 5.0, 6.0, 36.0, 17.0, 23.0, 60.0, 47.0, 35.0, 22.0, 54.0, 17.0, 7.0, 23.0, 12.0, 6.0, 6.0, 5.0, 24.0, 187.0, 53.0, 12.0, 29.0, 23.0, 11.0, 24.0, 12.0, 12.0, 11.0, 53.0, 6.0, 194.0, 5.0, 6.0, 36.0], "always_moves": [], "tolerances": {}, "score_tolerance": 0.0}, "holdout": {"metrics": {"Logloss": 0.443137157417988, "CrossEntropy": 0.443137157417988, "Accuracy": 0.7964912280701755, "BalancedAccuracy": 0.7899522957662493, "Precision": 0.8086956521739131, "Recall": 0.7209302325581395, "F1": 0.7622950819672132, "TotalF1": 0.7950226819185147, "MCC": 0.5883561817320482, "BrierScore": 0.14386006517518257, "AUC": 0.874950308089843, "PRAUC": 0.8528844252618959}, "rows": 285}}');
CREATE TABLE monitors (
	id VARCHAR NOT NULL, 
	created_at DATETIME NOT NULL, 
	name VARCHAR NOT NULL, 
	logged_since DATETIME, 
	id_column VARCHAR, 
	keep_days INTEGER NOT NULL, 
	served_at DATETIME, 
	served_rows BIGINT NOT NULL, 
	lost_rows BIGINT NOT NULL, 
	label_rounds INTEGER NOT NULL, 
	drifting_since DATETIME, 
	drift_seen_at DATETIME, 
	drift JSON, 
	degraded JSON, 
	due_at DATETIME, 
	attempt INTEGER NOT NULL, 
	takeovers INTEGER NOT NULL, 
	lease_expires_at DATETIME, 
	CONSTRAINT pk_monitors PRIMARY KEY (id), 
	CONSTRAINT uq_monitors_name UNIQUE (name)
);
INSERT INTO "monitors" VALUES('mon_06641496d254ee35ede9e6ed','2027-01-02 11:30:52.754185','churn',NULL,NULL,90,'2027-01-02 11:30:52.059336',3,0,0,NULL,NULL,NULL,NULL,'2027-01-02 12:30:52.986773',1,0,NULL);
INSERT INTO "monitors" VALUES('mon_06641496d2728bbe41ac386e','2027-01-02 11:30:52.761760','customers','2027-01-02 11:30:52.762351','customer',3650,'2027-01-02 11:30:52.772276',100,0,1,NULL,NULL,NULL,NULL,'2027-01-02 12:30:58.056041',2,0,NULL);
CREATE TABLE removals (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	"key" VARCHAR NOT NULL, 
	recorded_at DATETIME NOT NULL, 
	is_being_written BOOLEAN NOT NULL, 
	job_id VARCHAR
);
INSERT INTO "removals" VALUES(4,'jobs/job_06641496bb92bb56e55b64fc/snapshots','2027-01-02 11:30:51.914019',0,NULL);
INSERT INTO "removals" VALUES(8,'jobs/job_06641496cc782d922e12ba3b/snapshots','2027-01-02 11:30:52.492682',0,NULL);
INSERT INTO "removals" VALUES(10,'schedules/sch_06641496ca5903c6fe19f26f/run_06641496ca8e0158fc935bd9-1','2027-01-02 11:30:52.675734',0,NULL);
INSERT INTO "removals" VALUES(14,'monitors/mon_06641496d2728bbe41ac386e/lbl_06641496d73d7c54f780108c.parquet','2027-01-02 11:30:58.089542',0,NULL);
INSERT INTO "removals" VALUES(17,'jobs/job_0664149726a1968629a15f7e/snapshots','2027-01-02 11:30:58.376622',0,NULL);
INSERT INTO "removals" VALUES(19,'models/mdl_0664149729c8d0e2797286cd','2027-01-02 11:30:58.544050',0,NULL);
INSERT INTO "removals" VALUES(21,'jobs/job_066414972979a89e350e870d/snapshots','2027-01-02 11:30:58.544050',0,NULL);
INSERT INTO "removals" VALUES(22,'models/mdl_066414972adcbd962c58dece','2027-01-02 11:30:58.593874',0,NULL);
INSERT INTO "removals" VALUES(24,'jobs/job_06641497299ee201a1beb6f0/snapshots','2027-01-02 11:30:58.593874',0,NULL);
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
	request_digest VARCHAR, screening JSON, seen_folder VARCHAR, drifting_since DATETIME, 
	CONSTRAINT pk_runs PRIMARY KEY (id), 
	CONSTRAINT uq_runs_idempotency_key UNIQUE (idempotency_key), 
	CONSTRAINT fk_runs_schedule_id FOREIGN KEY(schedule_id) REFERENCES schedules (id) ON DELETE CASCADE, 
	CONSTRAINT ck_runs_outcome CHECK (outcome IN ('pending', 'promoted', 'rejected', 'skipped', 'failed'))
);
INSERT INTO "runs" VALUES('run_06641496ca8e0158fc935bd9','2027-01-02 11:30:52.244509','sch_06641496ca5903c6fe19f26f',NULL,NULL,'{"dataset": "customers", "target": "churned", "id_column": "customer", "params": {"iterations": 40, "learning_rate": 0.15, "depth": 4, "thread_count": 1}}','{"alias": "champion", "metric": null, "min_rows": 50, "dataset": null}','promoted','There was no champion, and the challenger clearly beats a constant prediction (Logloss 0.4431 against 0.6887 on 285 rows).','2027-01-02 11:30:52.559844',2,0,NULL,'ds_06641496c9f9d6c295e44608',0,'ds_06641496c9f9d6c295e44608','aed1f1acb3a7b4f2e522dcadd5f33126ccefa2a6c3a186e35e0a75e39cf55c86','job_06641496cc782d922e12ba3b','mdl_06641496ccc4ff379da5ba42','["age", "plan", "spend"]',NULL,'{"metric": "Logloss", "rows": 285, "challenger_score": 0.443137157417988, "champion_score": null, "constant_score": 0.6886541362692272, "gain": null, "gain_interval": null, "warnings": []}',NULL,NULL,'{"set_aside": [], "left_out_rows": 0, "warnings": []}',NULL,NULL);
INSERT INTO "runs" VALUES('run_06641496d05eeb9bf1fc6ea0','2027-01-02 11:30:52.625661','sch_06641496ca5903c6fe19f26f',NULL,NULL,'{"dataset": "customers", "target": "churned", "id_column": "customer", "params": {"iterations": 40, "learning_rate": 0.15, "depth": 4, "thread_count": 1}}','{"alias": "champion", "metric": null, "min_rows": 50, "dataset": null}','rejected','The 300 new rows of customers@2, from row 1501 to row 1800, are suspect: their labels run against the champion''s scores (rank correlation -0.77, where 0.73 is usual for such rows), as flipped or swapped labels do. They are set aside; if they are right, accept them. No other rows are new.','2027-01-02 11:30:52.672187',1,0,NULL,'ds_06641496d01a6c4a0755a72f',0,'ds_06641496d01a6c4a0755a72f','00927e586b1ccb6458f97791edb608fa280a0ca975a2265663e27c02505202f4',NULL,NULL,NULL,'mdl_06641496ccc4ff379da5ba42',NULL,NULL,NULL,'{"set_aside": ["bat_06641496d0f868e59c5ba500"], "left_out_rows": 300, "warnings": []}','schedules/sch_06641496ca5903c6fe19f26f/run_06641496d05eeb9bf1fc6ea0-1',NULL);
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
	warnings JSON NOT NULL, on_drift JSON, 
	CONSTRAINT pk_schedules PRIMARY KEY (id), 
	CONSTRAINT uq_schedules_name UNIQUE (name)
);
INSERT INTO "schedules" VALUES('sch_06641496c65bd52a706b57ae','2027-01-02 11:30:51.969519','weekly','0 3 * * 1','UTC',NULL,NULL,'{"dataset": "churn", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','{"alias": "champion", "metric": null, "min_rows": 50, "dataset": null}',NULL,'["The job holds out 21 rows; models are rejected until 50 can be judged on."]',NULL);
INSERT INTO "schedules" VALUES('sch_06641496ca5903c6fe19f26f','2027-01-02 11:30:52.230946','customers','0 3 29 2 *','UTC',NULL,NULL,'{"dataset": "customers", "target": "churned", "id_column": "customer", "params": {"iterations": 40, "learning_rate": 0.15, "depth": 4, "thread_count": 1}}','{"alias": "champion", "metric": null, "min_rows": 50, "dataset": null}',NULL,'[]',NULL);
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
	error JSON, created_by VARCHAR, 
	CONSTRAINT pk_studies PRIMARY KEY (id), 
	CONSTRAINT uq_studies_idempotency_key UNIQUE (idempotency_key), 
	CONSTRAINT ck_studies_status CHECK (status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled'))
);
INSERT INTO "studies" VALUES('std_06641497299ff686c2fc7af0','2027-01-02 11:30:58.476642',NULL,NULL,'cross_validation','{"kind": "cross_validation", "job": {"dataset": "churn", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}, "folds": 2}','{"dataset": "ds_06641496b9abb376e7c4b350", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','{"dataset_id": "ds_06641496b9abb376e7c4b350", "eval_dataset_id": null, "pairs_dataset_id": null, "init_model_id": null, "model_name": "churn", "features": ["age", "joined", "plan", "zip"], "output": "binary", "classes": ["no", "yes"], "positive_label": "yes", "learn_rows": 60, "eval_rows": 60, "refit": false, "resolved_params": {"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}, "members": 1, "warnings": []}','{"folds": 2, "splitting": "stratified"}',0,'[]','succeeded',3,0,NULL,2,2,'2027-01-02 11:30:58.485456','2027-01-02 11:30:58.635727','{"kind": "cross_validation", "splitting": "stratified", "folds": 2, "best_tree_count": 5, "mean": 0.39647836278223414, "std": 0.05257239106190637, "learn": {"Logloss": {"mean": [0.49788787612416097, 0.38343949252964626, 0.31228050146150754, 0.2770438847022426, 0.2519191917064277, 0.22998700089437307, 0.21486816111947737, 0.18434600163180523], "std": [0.012502959822131945, 0.07705743569290763, 0.036947654922250044, 0.02211607430775288, 0.011820614817920658, 0.026021653971297676, 0.04737196662061323, 0.05998119493282646]}}, "eval": {"Logloss": {"mean": [0.5091233348775852, 0.4534922817633741, 0.41851995673854847, 0.41843455829782195, 0.39647836278223414, 0.41330879502432033, 0.4168876669590463, 0.42877742114158246], "std": [0.025406136446865627, 0.01686933661155455, 0.04084915082519971, 0.052338145766225114, 0.05257239106190637, 0.04264874938898634, 0.0485392116919838, 0.036926149121145994]}}}',3.96478362782234139416e-01,NULL,NULL,'key BOOSTYARD_ADMIN_KEY');
CREATE TABLE taken_labels (
	monitor_id VARCHAR NOT NULL, 
	dataset VARCHAR NOT NULL, 
	label_rounds INTEGER NOT NULL, 
	CONSTRAINT pk_taken_labels PRIMARY KEY (monitor_id, dataset), 
	CONSTRAINT fk_taken_labels_monitor_id FOREIGN KEY(monitor_id) REFERENCES monitors (id) ON DELETE CASCADE
);
CREATE TABLE traffic_hours (
	monitor_id VARCHAR NOT NULL, 
	hour DATETIME NOT NULL, 
	version INTEGER NOT NULL, 
	served_at DATETIME NOT NULL, 
	rows BIGINT NOT NULL, 
	lost_rows BIGINT NOT NULL, 
	counts BLOB, 
	checked BLOB, 
	CONSTRAINT pk_traffic_hours PRIMARY KEY (monitor_id, hour, version), 
	CONSTRAINT fk_traffic_hours_monitor_id FOREIGN KEY(monitor_id) REFERENCES monitors (id) ON DELETE CASCADE
);
INSERT INTO "traffic_hours" VALUES('mon_06641496d254ee35ede9e6ed','2027-01-02 11:00:00.000000',1,'2027-01-02 11:30:52.059336',3,0,X'7801636000010E8763278FC9B4A97EB497DA9856A7B7F6A63D587894180D019A86C087A19ACE1C681A2CA3868F86C068088C86C0808700AEF2199738BA83D1D5A1F3191C5075A0CBC3F8E8345C970300153C139E',NULL);
INSERT INTO "traffic_hours" VALUES('mon_06641496d2728bbe41ac386e','2027-01-02 11:00:00.000000',1,'2027-01-02 11:30:52.772276',100,0,X'7801ED94B16D025110447F48784804040E4E04D6852EC0C28B1CB8060A72E61A5C85BB70E03E9C400758F0E76D30A7AF9FE0EC0898DB99D9D97FABD32FE5FA3BC6FBD7EFD365FD161FDF3F9FA7DD3E6EF4F2B76CE0BE1B08C5393205DE6BF1E7972AACACC63E88A7EEF95B3EF81E920F722EFAE0BD6EF12D1FFE166EA276BA4E1EE83AE7058B72F07B4D7FEA7A70DE6BFC2DBE37873EB09B87A1713E64CF8307538FCA648D413C650F677B567FE65A9D3CC1A6671EFA82CB06FE71030F51C347E156C8BDCBF70A722FE5772A3F353E47E6C0338F3C78E6727FB88E0FC457DFA29419AFF3790EEFE9FDE480CFEA3F085F85E8E0243E7311849C0B34B9B0BF3C8FF2F0D107C283F43BB6F2E07DDFE4A17BEDF399F718721ABA3FF3EC011F389223DF6435ED43FC014FCD6110',NULL);
CREATE TABLE version_counters (
	kind VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	last_version INTEGER NOT NULL, 
	CONSTRAINT pk_version_counters PRIMARY KEY (kind, name)
);
INSERT INTO "version_counters" VALUES('datasets','churn',1);
INSERT INTO "version_counters" VALUES('models','churn',1);
INSERT INTO "version_counters" VALUES('datasets','customers',2);
INSERT INTO "version_counters" VALUES('models','customers',2);
INSERT INTO "version_counters" VALUES('models','spend',1);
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
	lease_expires_at DATETIME NOT NULL, gpu_problem VARCHAR, 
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
CREATE INDEX ix_borrowed_folders_name ON borrowed_folders (name);
CREATE INDEX ix_batches_schedule_id_id ON batches (schedule_id, id);
CREATE INDEX ix_removals_key ON removals ("key");
CREATE INDEX ix_removals_job_id ON removals (job_id);
CREATE INDEX ix_audit_entries_subject_id ON audit_entries (subject, id);
CREATE INDEX ix_audit_entries_subject_id_id ON audit_entries (subject_id, id);
CREATE INDEX ix_log_files_monitor_id_kind_last_at ON log_files (monitor_id, kind, last_at);
CREATE INDEX ix_label_uploads_monitor_id_id ON label_uploads (monitor_id, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('removals',24);
COMMIT;
