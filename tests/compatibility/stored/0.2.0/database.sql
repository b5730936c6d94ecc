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
INSERT INTO "alias_moves" VALUES(1,'churn','champion','mdl_06641427c214b41ca5be8035',1,'Set by request.','2027-01-02 10:59:50.041375','key BOOSTYARD_ADMIN_KEY');
INSERT INTO "alias_moves" VALUES(2,'customers','champion','mdl_06641427d19c530f12c1c1a4',1,'Promoted by schedule sch_06641427cfa28fa7c7191542. There was no champion, and the challenger clearly beats a constant prediction (Logloss 0.4431 against 0.6887 on 285 rows).','2027-01-02 10:59:50.600605','schedule customers');
CREATE TABLE aliases (
	name VARCHAR NOT NULL, 
	alias VARCHAR NOT NULL, 
	model_id VARCHAR NOT NULL, 
	previous_model_id VARCHAR, 
	CONSTRAINT pk_aliases PRIMARY KEY (name, alias), 
	CONSTRAINT fk_aliases_model_id FOREIGN KEY(model_id) REFERENCES models (id)
);
INSERT INTO "aliases" VALUES('churn','champion','mdl_06641427c214b41ca5be8035',NULL);
INSERT INTO "aliases" VALUES('customers','champion','mdl_06641427d19c530f12c1c1a4',NULL);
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
INSERT INTO "api_keys" VALUES('key_066414279a84da055abcbc01','2027-01-02 10:59:46.825529','BOOSTYARD_ADMIN_KEY','admin','a1a63d734b92ae71f5f27e5a3859408bedd839ae391b08f8c6181183439c5675',1,NULL,'operator');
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
INSERT INTO "audit_entries" VALUES('aud_066414279a856b3aded72bd5','2027-01-02 10:59:46.825582','operator',NULL,'key.created','BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01');
INSERT INTO "audit_entries" VALUES('aud_06641427c0f8ade850ab512c','2027-01-02 10:59:49.345481','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','dataset.created','churn@1','ds_06641427c03a89b66b813fa8');
INSERT INTO "audit_entries" VALUES('aud_06641427c1bd93711fd5188f','2027-01-02 10:59:49.395871','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','job.submitted','job_06641427c1b5ae004593aa63','job_06641427c1b5ae004593aa63');
INSERT INTO "audit_entries" VALUES('aud_06641427cb97551bbba9985d','2027-01-02 10:59:50.041445','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','alias.moved','churn@champion','mdl_06641427c214b41ca5be8035');
INSERT INTO "audit_entries" VALUES('aud_06641427cbd475893dccb89b','2027-01-02 10:59:50.057081','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','schedule.created','weekly','sch_06641427cbd3d431e3adcd8d');
INSERT INTO "audit_entries" VALUES('aud_06641427cf7707cb7cd50387','2027-01-02 10:59:50.295323','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','dataset.created','customers@1','ds_06641427cf603dda872a2799');
INSERT INTO "audit_entries" VALUES('aud_06641427cfa326e143ef7d28','2027-01-02 10:59:50.306601','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','schedule.created','customers','sch_06641427cfa28fa7c7191542');
INSERT INTO "audit_entries" VALUES('aud_06641427cfca45f2bffcbc7e','2027-01-02 10:59:50.316624','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','schedule.run','customers','sch_06641427cfa28fa7c7191542');
INSERT INTO "audit_entries" VALUES('aud_06641427d184ba2a5b9d1bc4','2027-01-02 10:59:50.429905','schedule customers','sch_06641427cfa28fa7c7191542','job.submitted','job_06641427d16624d84bc43fe8','job_06641427d16624d84bc43fe8');
INSERT INTO "audit_entries" VALUES('aud_06641427d41fd12e19e0487a','2027-01-02 10:59:50.600682','schedule customers','sch_06641427cfa28fa7c7191542','alias.moved','customers@champion','mdl_06641427d19c530f12c1c1a4');
INSERT INTO "audit_entries" VALUES('aud_06641427d58e22bc25ad6ee9','2027-01-02 10:59:50.694500','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','dataset.created','customers@2','ds_06641427d56e7eabe4edb10b');
INSERT INTO "audit_entries" VALUES('aud_06641427d5a46e15c8831bd4','2027-01-02 10:59:50.700148','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','schedule.run','customers','sch_06641427cfa28fa7c7191542');
INSERT INTO "audit_entries" VALUES('aud_06641427d792a9b03670b099','2027-01-02 10:59:50.826671','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','monitor.changed','customers','mon_06641427d78f7ec0eabdeb26');
INSERT INTO "audit_entries" VALUES('aud_06641427dc504ed22948e439','2027-01-02 10:59:51.137376','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','labels.added','customers','mon_06641427d78f7ec0eabdeb26');
INSERT INTO "audit_entries" VALUES('aud_066414281c2afea01f21efe4','2027-01-02 10:59:55.322114','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','job.submitted','job_066414281c28719a73dcad2a','job_066414281c28719a73dcad2a');
INSERT INTO "audit_entries" VALUES('aud_066414281dab47ee5ceb809b','2027-01-02 10:59:55.420511','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','model.threshold_set','customers@2','mdl_066414281d75e427b48f9a05');
INSERT INTO "audit_entries" VALUES('aud_066414281e1bd8c2c7dc3802','2027-01-02 10:59:55.449310','key BOOSTYARD_ADMIN_KEY','key_066414279a84da055abcbc01','study.submitted','std_066414281e18889711264f0f','std_066414281e18889711264f0f');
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
INSERT INTO "batches" VALUES('bat_06641427d639900659ab934d','2027-01-02 10:59:50.743250','sch_06641427cfa28fa7c7191542','run_06641427d5a2cf4fcef1169e','customers@2',300,'The 300 new rows of customers@2, from row 1501 to row 1800, are suspect: their labels run against the champion''s scores (rank correlation -0.77, where 0.73 is usual for such rows), as flipped or swapped labels do.','set_aside');
CREATE TABLE borrowed_folders (
	id VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	first_version INTEGER NOT NULL, 
	last_version INTEGER NOT NULL, 
	CONSTRAINT pk_borrowed_folders PRIMARY KEY (id)
);
INSERT INTO "borrowed_folders" VALUES('ds_06641427cf603dda872a2799','customers',1,2);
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
INSERT INTO "datasets" VALUES('ds_06641427c03a89b66b813fa8','2027-01-02 10:59:49.333048','churn',1,120,'[{"name": "age", "type": "numeric", "reason": "Its values are all numbers.", "missing": 0, "distinct": 53, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "plan", "type": "categorical", "reason": "Its cells are not numbers, dates or true and false.", "missing": 0, "distinct": 3, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "zip", "type": "categorical", "reason": "As numbers, its cells would lose leading zeros, letters or last digits.", "missing": 0, "distinct": 5, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "joined", "type": "datetime", "reason": "Its values are all dates.", "missing": 0, "distinct": 84, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "churned", "type": "categorical", "reason": "Its values are all yes and no. A job reads a feature as booleans, and keeps a target''s labels as typed.", "missing": 0, "distinct": 2, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": true}]','["Column ''zip'' is read as categorical, to keep its leading zeros, codes or long ids as typed. `column_types` can make it numeric."]',NULL,NULL,'07f45f2afa06b3620be2e44465544d4541b4abf6fd72cb0c5bf5527d04a3577a','csv','{"separator": ",", "encoding": "utf-8", "header": 1}','key BOOSTYARD_ADMIN_KEY');
INSERT INTO "datasets" VALUES('ds_06641427cf603dda872a2799','2027-01-02 10:59:50.293612','customers',1,1500,'[{"name": "customer", "type": "numeric", "reason": "Its values are all numbers.", "missing": 0, "distinct": 1500, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "age", "type": "numeric", "reason": "Its values are all numbers.", "missing": 0, "distinct": 62, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "spend", "type": "numeric", "reason": "Its values are all numbers. They have a decimal point, as some cells show.", "missing": 0, "distinct": 1390, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "plan", "type": "categorical", "reason": "Its cells are not numbers, dates or true and false.", "missing": 0, "distinct": 3, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "churned", "type": "categorical", "reason": "Its values are all yes and no. A job reads a feature as booleans, and keeps a target''s labels as typed.", "missing": 0, "distinct": 2, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": true}]','[]',NULL,NULL,'19c148c8c157972ac16cbd7fe8cc6ea15e5b900219b8dcf38129ea7d3a16532a','csv','{"separator": ",", "encoding": "utf-8", "header": 1}','key BOOSTYARD_ADMIN_KEY');
INSERT INTO "datasets" VALUES('ds_06641427d56e7eabe4edb10b','2027-01-02 10:59:50.689893','customers',2,1800,'[{"name": "customer", "type": "numeric", "reason": "Its values are all numbers.", "missing": 0, "distinct": 1800, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "age", "type": "numeric", "reason": "Its values are all numbers.", "missing": 0, "distinct": 62, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "spend", "type": "numeric", "reason": "Its values are all numbers. They have a decimal point, as some cells show.", "missing": 0, "distinct": 1647, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": ".", "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "plan", "type": "categorical", "reason": "Its cells are not numbers, dates or true and false.", "missing": 0, "distinct": 3, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": false}, {"name": "churned", "type": "categorical", "reason": "Its values are all yes and no. A job reads a feature as booleans, and keeps a target''s labels as typed.", "missing": 0, "distinct": 2, "distinct_is_estimate": false, "vector_length": null, "decimal_mark": null, "date_order": null, "first_year": null, "is_yes_no": true}]','[]',NULL,NULL,'9a9745ea6f2a43ce5a898e5151161ffbd11304e165346ff0394c5c271152cb73',NULL,'{"separator": ",", "encoding": "utf-8", "header": 1}','key BOOSTYARD_ADMIN_KEY');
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
INSERT INTO "job_metrics" VALUES('job_06641427c1b5ae004593aa63',0,1.65010199998505413532e-03,4.38027076359668934846e-02,'{"Logloss": 0.4293390076168951}','{"Logloss": 0.659445808705995}');
INSERT INTO "job_metrics" VALUES('job_06641427c1b5ae004593aa63',1,1.88434099982259795069e-03,0.00598374172312271,'{"Logloss": 0.33066149091895575}','{"Logloss": 0.8413420037870898}');
INSERT INTO "job_metrics" VALUES('job_06641427c1b5ae004593aa63',2,2.06779499785625375807e-03,4.5645193478611126997e-03,'{"Logloss": 0.2941805128957652}','{"Logloss": 0.9054279516227285}');
INSERT INTO "job_metrics" VALUES('job_06641427c1b5ae004593aa63',3,2.23339199874317273497e-03,0.00435942050480111,'{"Logloss": 0.2674602120152421}','{"Logloss": 0.9443286509624574}');
INSERT INTO "job_metrics" VALUES('job_06641427c1b5ae004593aa63',4,2.47561299693188630044e-03,0.00424719923422813,'{"Logloss": 0.2236074924534831}','{"Logloss": 0.979483594336896}');
INSERT INTO "job_metrics" VALUES('job_06641427c1b5ae004593aa63',5,3.57681499735917896032e-03,5.9625651155136329129e-03,'{"Logloss": 0.20906512851567088}','{"Logloss": 0.9696981689915285}');
INSERT INTO "job_metrics" VALUES('job_06641427c1b5ae004593aa63',6,4.57684699722449295222e-03,6.70953149870690684908e-03,'{"Logloss": 0.204264661167792}','{"Logloss": 0.9805234056741137}');
INSERT INTO "job_metrics" VALUES('job_06641427c1b5ae004593aa63',7,0.00478400599968154,6.31908500141398384031e-03,'{"Logloss": 0.1844082937672425}','{"Logloss": 0.9950418798866976}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',0,2.10886599961668252944e-03,2.07345787912929124807e-01,'{"Logloss": 0.6372143593293662}','{"Logloss": 0.63545625253514}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',1,2.4814009993860963732e-03,3.62554741133615937576e-02,'{"Logloss": 0.6012635376522988}','{"Logloss": 0.6032303636238731}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',2,2.8062660021532792598e-03,3.13501697690096725601e-02,'{"Logloss": 0.577099528567319}','{"Logloss": 0.5772995529402494}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',3,3.06493199968826957046e-03,3.09435775992891702601e-02,'{"Logloss": 0.548238030517376}','{"Logloss": 0.557038879480031}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',4,3.37252100143814459443e-03,2.90532083068054496066e-02,'{"Logloss": 0.5407800975086452}','{"Logloss": 0.5516435003727073}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',5,4.58267500289366580545e-03,3.13654685785338532832e-02,'{"Logloss": 0.515413837633403}','{"Logloss": 0.5312488945594032}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',6,5.64089399995282292366e-03,3.39698939352712364625e-02,'{"Logloss": 0.5110544199758924}','{"Logloss": 0.527254752551435}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',7,5.89308000053279101848e-03,3.23690352344910836634e-02,'{"Logloss": 0.48781661021496076}','{"Logloss": 0.5091404610120853}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',8,6.13016400166088715195e-03,3.03780715823652111562e-02,'{"Logloss": 0.4772985363286212}','{"Logloss": 0.49945453992965644}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',9,6.35415800206828862428e-03,2.89518487689848467991e-02,'{"Logloss": 0.4638254768496149}','{"Logloss": 0.4874015661417513}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',10,6.58288900012848898768e-03,2.64985965022114453026e-02,'{"Logloss": 0.45931708951417}','{"Logloss": 0.4847252765235671}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',11,6.80281700260820798575e-03,2.4735398972444706811e-02,'{"Logloss": 0.4520699956079215}','{"Logloss": 0.48222882586482163}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',12,7.03067699942039325833e-03,2.40021923215582647093e-02,'{"Logloss": 0.4458021257611192}','{"Logloss": 0.47606404656836215}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',13,0.00725018400044064,2.25548528111378099314e-02,'{"Logloss": 0.4371432533595072}','{"Logloss": 0.4676493319456501}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',14,7.47506900006555952131e-03,2.19436288856359393295e-02,'{"Logloss": 0.43405838277588393}','{"Logloss": 0.46425577062724555}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',15,7.74930800253059715032e-03,2.17715726583534233129e-02,'{"Logloss": 0.42850406717771267}','{"Logloss": 0.45974345236611297}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',16,7.96474000162561424076e-03,2.13122322265400822305e-02,'{"Logloss": 0.4260671011257693}','{"Logloss": 0.45928800467632186}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',17,8.17212900074082426726e-03,2.10653123797031049946e-02,'{"Logloss": 0.4229605094250905}','{"Logloss": 0.4593712841603354}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',18,8.39074500254355370998e-03,2.08322530300112107592e-02,'{"Logloss": 0.41755154402062084}','{"Logloss": 0.4570523937331982}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',19,8.60271100100362673401e-03,2.05909837996493746969e-02,'{"Logloss": 0.4156676063328554}','{"Logloss": 0.4541594314334027}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',20,0.00879707100102678,2.03279787687481276747e-02,'{"Logloss": 0.4139753642257199}','{"Logloss": 0.4547962388159219}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',21,9.00907700270181521773e-03,2.00867589250714288773e-02,'{"Logloss": 0.4121751021625351}','{"Logloss": 0.4562311450955023}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',22,0.00929329100108589,1.99346847563441620376e-02,'{"Logloss": 0.4078332202540766}','{"Logloss": 0.45191354104258397}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',23,9.54905300022801384329e-03,1.97474846626268275839e-02,'{"Logloss": 0.40659254292871116}','{"Logloss": 0.4529437742670457}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',24,9.76383300076122395694e-03,1.95096895088984929877e-02,'{"Logloss": 0.40519121471657243}','{"Logloss": 0.45307898436519817}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',25,9.9924040005134884268e-03,1.92889202801319534219e-02,'{"Logloss": 0.4048464324439005}','{"Logloss": 0.4528255097515399}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',26,1.01985010005591902881e-02,1.90404053727153375896e-02,'{"Logloss": 0.403218547986125}','{"Logloss": 0.4534990490732849}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',27,1.04121700023824814707e-02,1.88012386156414246229e-02,'{"Logloss": 0.4013541131442706}','{"Logloss": 0.4534581984379831}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',28,1.06376059993635863065e-02,1.85765990130833252846e-02,'{"Logloss": 0.40005301085814776}','{"Logloss": 0.4517585685563091}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',29,1.0814479999680770561e-02,1.82920063282240932811e-02,'{"Logloss": 0.40005301067455273}','{"Logloss": 0.4517585718470411}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',30,1.10282490022655110806e-02,1.80529630288803651094e-02,'{"Logloss": 0.3974328854899858}','{"Logloss": 0.44958148081905264}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',31,1.12243710027541965246e-02,1.77921333071958259752e-02,'{"Logloss": 0.39663628559369474}','{"Logloss": 0.448555409349718}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',32,1.14368579997972119599e-02,1.75515072849610764826e-02,'{"Logloss": 0.3951900742372895}','{"Logloss": 0.4474925403324534}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',33,1.16401920022326521575e-02,1.72995812693836417683e-02,'{"Logloss": 0.3939471370108954}','{"Logloss": 0.4469855422157537}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',34,1.19289220019709318876e-02,1.71530824109702093038e-02,'{"Logloss": 0.3933163790177129}','{"Logloss": 0.4449923471376224}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',35,1.21304929998586885631e-02,1.68989798465684730455e-02,'{"Logloss": 0.39274961987124585}','{"Logloss": 0.4450001756614852}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',36,1.23639810008171480149e-02,1.66842809896614319153e-02,'{"Logloss": 0.39079796224898494}','{"Logloss": 0.443137157417988}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',37,1.25751260020479094237e-02,1.64419981824732823472e-02,'{"Logloss": 0.3897288924094377}','{"Logloss": 0.44483663346169333}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',38,1.2829916002374375239e-02,0.0162535980902181,'{"Logloss": 0.3880412456671656}','{"Logloss": 0.44494066031505586}');
INSERT INTO "job_metrics" VALUES('job_06641427d16624d84bc43fe8',39,1.30034450012317392975e-02,1.59648757739269953059e-02,'{"Logloss": 0.3880395254417631}','{"Logloss": 0.44494037601792447}');
INSERT INTO "job_metrics" VALUES('job_066414281c28719a73dcad2a',0,0.00159604099826538,4.31130741049367202655e-02,'{"RMSE": 28.24282723370289}','{"RMSE": 28.741878805665635}');
INSERT INTO "job_metrics" VALUES('job_066414281c28719a73dcad2a',1,1.83031999767990782856e-03,6.0941849147120160865e-03,'{"RMSE": 28.16551100104343}','{"RMSE": 28.725558037071604}');
INSERT INTO "job_metrics" VALUES('job_066414281c28719a73dcad2a',2,1.96142599816084839403e-03,3.4083640140315164986e-03,'{"RMSE": 28.030382178407336}','{"RMSE": 28.56867682278358}');
INSERT INTO "job_metrics" VALUES('job_066414281c28719a73dcad2a',3,2.09427400113781914114e-03,0.00331472922820872,'{"RMSE": 27.995426774976607}','{"RMSE": 28.501317581080766}');
INSERT INTO "job_metrics" VALUES('job_066414281c28719a73dcad2a',4,2.23851899863802827894e-03,3.19613935015656755456e-03,'{"RMSE": 27.97954617288705}','{"RMSE": 28.533859697776574}');
INSERT INTO "job_metrics" VALUES('job_066414281c28719a73dcad2a',5,3.11445599800208583474e-03,4.17251312541827394653e-03,'{"RMSE": 27.964469804666365}','{"RMSE": 28.562621093977263}');
INSERT INTO "job_metrics" VALUES('job_066414281c28719a73dcad2a',6,0.00388447400109726,5.41914787928811109846e-03,'{"RMSE": 27.929934269822077}','{"RMSE": 28.563468180226682}');
INSERT INTO "job_metrics" VALUES('job_066414281c28719a73dcad2a',7,4.00296099905972369015e-03,4.92969283906398176436e-03,'{"RMSE": 27.898888793411935}','{"RMSE": 28.56570339298894}');
INSERT INTO "job_metrics" VALUES('job_066414281e0372d583e34def',0,2.69490899881930090487e-03,3.23389079858316108584e-02,'{"Logloss": 0.5067288037992934}','{"Logloss": 0.4911584835122558}');
INSERT INTO "job_metrics" VALUES('job_066414281e0372d583e34def',1,2.95780099986586719751e-03,2.89181201151222921907e-03,'{"Logloss": 0.43792732784894756}','{"Logloss": 0.4654207040755228}');
INSERT INTO "job_metrics" VALUES('job_066414281e0372d583e34def',2,3.2649790009600110352e-03,2.62892001046566292643e-03,'{"Logloss": 0.3384064388059711}','{"Logloss": 0.3896352451843377}');
INSERT INTO "job_metrics" VALUES('job_066414281e0372d583e34def',3,3.39598500067950226366e-03,2.36602800941909663379e-03,'{"Logloss": 0.2926823108184803}','{"Logloss": 0.38142590051179415}');
INSERT INTO "job_metrics" VALUES('job_066414281e0372d583e34def',4,3.588882998883491382e-03,1.5431839856319129467e-03,'{"Logloss": 0.26027762860197357}','{"Logloss": 0.3593040685591691}');
INSERT INTO "job_metrics" VALUES('job_066414281e0372d583e34def',5,4.57264000215218402445e-03,1.8402440073259640485e-03,'{"Logloss": 0.2483870888751675}','{"Logloss": 0.38315157512224246}');
INSERT INTO "job_metrics" VALUES('job_066414281e0372d583e34def',6,5.3141060016059782356e-03,1.710210006422130391e-03,'{"Logloss": 0.24836519995505577}','{"Logloss": 0.3825652612181952}');
INSERT INTO "job_metrics" VALUES('job_066414281e0372d583e34def',7,5.45806000081938691437e-03,1.27161333390783193655e-03,'{"Logloss": 0.226759111312479}','{"Logloss": 0.40266669069491445}');
INSERT INTO "job_metrics" VALUES('job_066414281e1811faee7632a9',0,1.65711199952056631445e-03,1.98853439942467957735e-02,'{"Logloss": 0.4890469484490285}','{"Logloss": 0.5270881862429145}');
INSERT INTO "job_metrics" VALUES('job_066414281e1811faee7632a9',1,1.88126600187388248741e-03,2.46569402588647790253e-03,'{"Logloss": 0.32895165721034497}','{"Logloss": 0.44156385945122534}');
INSERT INTO "job_metrics" VALUES('job_066414281e1811faee7632a9',2,2.01212100000702776014e-03,1.30854998133145272731e-03,'{"Logloss": 0.28615456411704404}','{"Logloss": 0.4474046682927592}');
INSERT INTO "job_metrics" VALUES('job_066414281e1811faee7632a9',3,2.13254100162885151803e-03,1.17769498319830745458e-03,'{"Logloss": 0.261405458586005}','{"Logloss": 0.4554432160838497}');
INSERT INTO "job_metrics" VALUES('job_066414281e1811faee7632a9',4,2.30852400272851809859e-03,1.04683998506516218185e-03,'{"Logloss": 0.2435607548108818}','{"Logloss": 0.43365265700529915}');
INSERT INTO "job_metrics" VALUES('job_066414281e1811faee7632a9',5,3.26989700261037796735e-03,1.2318810076976660639e-03,'{"Logloss": 0.21158691291357862}','{"Logloss": 0.4434660149263982}');
INSERT INTO "job_metrics" VALUES('job_066414281e1811faee7632a9',6,4.33775000055902637541e-03,1.20041101035894826054e-03,'{"Logloss": 0.18137112228389898}','{"Logloss": 0.4512100726998974}');
INSERT INTO "job_metrics" VALUES('job_066414281e1811faee7632a9',7,4.53925100009655579924e-03,1.00273000498418696224e-03,'{"Logloss": 0.14193289195113146}','{"Logloss": 0.45488815158825047}');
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
INSERT INTO "jobs" VALUES('job_06641427c1b5ae004593aa63','2027-01-02 10:59:49.395787','{"dataset": "ds_06641427c03a89b66b813fa8", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','ds_06641427c03a89b66b813fa8',NULL,NULL,'churn',NULL,'{"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}','[]','succeeded',1,0,'wrk_06641427b44d9cd8bde2d1d2','cpu','2027-01-02 10:59:49.395787','2027-01-02 11:00:20.013599','2027-01-02 10:59:49.418164','2027-01-02 10:59:50.018626',8,0.00666281799931312,0.0,NULL,NULL,0,'iterations','mdl_06641427c214b41ca5be8035',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'key BOOSTYARD_ADMIN_KEY','{}','','');
INSERT INTO "jobs" VALUES('job_06641427d16624d84bc43fe8','2027-01-02 10:59:50.429811','{"dataset": "ds_06641427cf603dda872a2799", "target": "churned", "id_column": "customer", "params": {"iterations": 40, "learning_rate": 0.15, "depth": 4, "thread_count": 1}}','ds_06641427cf603dda872a2799',NULL,NULL,'customers',NULL,'{"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 40, "learning_rate": 0.15, "depth": 4, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 0.8, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 2, "use_best_model": true, "best_model_min_trees": 1, "thread_count": 1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}','[]','succeeded',1,0,'wrk_06641427b44d9cd8bde2d1d2','cpu','2027-01-02 10:59:50.429811','2027-01-02 11:00:20.517154','2027-01-02 10:59:50.435923','2027-01-02 10:59:50.519862',40,2.62360410015389788895e-02,0.0,NULL,NULL,36,'iterations','mdl_06641427d19c530f12c1c1a4',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'run_06641427cfc4c0e0b8933770','schedules/sch_06641427cfa28fa7c7191542/run_06641427cfc4c0e0b8933770-1/selection.npz','schedule customers','{}','','');
INSERT INTO "jobs" VALUES('job_066414281c28719a73dcad2a','2027-01-02 10:59:55.322065','{"dataset": "ds_06641427cf603dda872a2799", "target": "spend", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}, "model_name": "spend", "tags": {"commit": "4f2a9c1"}}','ds_06641427cf603dda872a2799',NULL,NULL,'spend',NULL,'{"loss_function": "RMSE", "eval_metric": "RMSE", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": true, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 0.8, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 1, "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "ctr_target_border_count": 1, "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 2, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}','["Column ''customer'' is different in every row, like an id. If it is one, add it to ignored_features."]','succeeded',1,0,'wrk_06641427b44d9cd8bde2d1d2','cpu','2027-01-02 10:59:55.322065','2027-01-02 11:00:25.386197','2027-01-02 10:59:55.324826','2027-01-02 10:59:55.390391',8,6.37807299790438264608e-03,0.0,'[{"folder": "jobs/job_066414281c28719a73dcad2a/snapshots/1-0", "pass_number": 0, "trees": 8, "elapsed_seconds": 0.004002960999059724}]',NULL,3,'iterations','mdl_066414281c359a62dd282c62',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'key BOOSTYARD_ADMIN_KEY','{"commit": "4f2a9c1"}','','commit=4f2a9c1
');
INSERT INTO "jobs" VALUES('job_066414281e0372d583e34def','2027-01-02 10:59:55.451036','{"dataset": "ds_06641427c03a89b66b813fa8", "target": "churned", "eval_fraction": 0.0, "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','ds_06641427c03a89b66b813fa8',NULL,NULL,'churn',NULL,'{"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}','[]','succeeded',1,0,'wrk_06641427b44d9cd8bde2d1d2','cpu','2027-01-02 10:59:55.451036','2027-01-02 11:00:25.493033','2027-01-02 10:59:55.454109','2027-01-02 10:59:55.494212',8,5.45806000081938691437e-03,0.0,NULL,NULL,4,'iterations',NULL,NULL,NULL,NULL,NULL,NULL,'std_066414281e18889711264f0f','{"version": 1, "role": "fold", "number": 0, "params": {}, "fold": [0, 2], "bars": {}, "details": {}}','{"score": 0.3593040685591691, "tree_count": 5}',NULL,NULL,'key BOOSTYARD_ADMIN_KEY','{}','','');
INSERT INTO "jobs" VALUES('job_066414281e1811faee7632a9','2027-01-02 10:59:55.451719','{"dataset": "ds_06641427c03a89b66b813fa8", "target": "churned", "eval_fraction": 0.0, "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','ds_06641427c03a89b66b813fa8',NULL,NULL,'churn',NULL,'{"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}','[]','succeeded',1,0,'wrk_06641427b44d9cd8bde2d1d2','cpu','2027-01-02 10:59:55.451719','2027-01-02 11:00:25.538442','2027-01-02 10:59:55.498079','2027-01-02 10:59:55.540644',8,4.53925100009655579924e-03,0.0,NULL,NULL,4,'iterations',NULL,NULL,NULL,NULL,NULL,NULL,'std_066414281e18889711264f0f','{"version": 1, "role": "fold", "number": 1, "params": {}, "fold": [1, 2], "bars": {}, "details": {}}','{"score": 0.43365265700529915, "tree_count": 5}',NULL,NULL,'key BOOSTYARD_ADMIN_KEY','{}','','');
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
INSERT INTO "label_uploads" VALUES('lbl_06641427dc398b2697d2c7eb','2027-01-02 10:59:51.131518','mon_06641427d78f7ec0eabdeb26','customer','2027-01-02 10:59:51.131518',60,60);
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
INSERT INTO "log_files" VALUES('log_06641427d80c10b7c00b8d9e','2027-01-02 10:59:50.857962','mon_06641427d78f7ec0eabdeb26','served',1,'f3aa310038affd94','2027-01-02 10:59:50.837481','2027-01-02 10:59:50.837481',100,5878,0);
INSERT INTO "log_files" VALUES('log_066414281a61f9dfd2b66ff1','2027-01-02 10:59:55.205350','mon_06641427d78f7ec0eabdeb26','labelled',1,'f3aa310038affd94','2027-01-02 10:59:50.837481','2027-01-02 10:59:50.837481',60,4706,2);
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
INSERT INTO "models" VALUES('mdl_06641427c214b41ca5be8035','2027-01-02 10:59:50.018043','churn',1,'job_06641427c1b5ae004593aa63','ds_06641427c03a89b66b813fa8','{"target": "churned", "loss_function": "Logloss", "output": "binary", "output_names": null, "tree_count": 1, "features": ["age", "joined", "plan", "zip"], "column_order": ["age", "plan", "zip", "joined"], "column_types": {"age": "numeric", "joined": "datetime", "plan": "categorical", "zip": "categorical"}, "baseline": [], "identity_columns": ["age", "joined", "plan", "zip"], "refit": true, "classes": ["no", "yes"], "positive_label": "yes", "threshold": null, "max_interval": null, "metrics": {"learn": {"Logloss": 0.4886230535770565}, "eval": {"Logloss": 0.659445808705995}}, "params": {"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 1, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": false, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}, "fingerprint": "0e794780071f054ef1c7674d26d98190d66b3ea8cd0bc6b849d9775d0b7eddff"}',NULL,'key BOOSTYARD_ADMIN_KEY','{}','','');
INSERT INTO "models" VALUES('mdl_06641427d19c530f12c1c1a4','2027-01-02 10:59:50.519508','customers',1,'job_06641427d16624d84bc43fe8','ds_06641427cf603dda872a2799','{"target": "churned", "loss_function": "Logloss", "output": "binary", "output_names": null, "tree_count": 37, "features": ["age", "plan", "spend"], "column_order": ["age", "spend", "plan"], "column_types": {"age": "numeric", "plan": "categorical", "spend": "numeric"}, "baseline": [], "identity_columns": ["customer"], "refit": true, "classes": ["no", "yes"], "positive_label": "yes", "threshold": null, "max_interval": null, "metrics": {"learn": {"Logloss": 0.403529638624997}, "eval": {"Logloss": 0.443137157417988}}, "params": {"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 37, "learning_rate": 0.15, "depth": 4, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 0.8, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 2, "use_best_model": false, "thread_count": 1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}, "fingerprint": "2688f4cc5693a62ad5ee3084b18f35d399ae3142a1b35ef29407eb1fdb577db2"}','promoted','schedule customers','{}','','');
INSERT INTO "models" VALUES('mdl_066414281c359a62dd282c62','2027-01-02 10:59:55.390023','spend',1,'job_066414281c28719a73dcad2a','ds_06641427cf603dda872a2799','{"target": "spend", "loss_function": "RMSE", "output": "value", "output_names": null, "tree_count": 4, "features": ["age", "churned", "customer", "plan"], "column_order": ["customer", "age", "plan", "churned"], "column_types": {"age": "numeric", "churned": "numeric", "customer": "numeric", "plan": "categorical"}, "baseline": [], "identity_columns": ["age", "churned", "customer", "plan"], "refit": true, "classes": null, "positive_label": null, "threshold": null, "max_interval": 0.9933774834437086, "metrics": {"learn": {"RMSE": 28.060077361789485}, "eval": {"RMSE": 28.501317581080766}}, "params": {"loss_function": "RMSE", "eval_metric": "RMSE", "metric_period": 1, "iterations": 4, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": true, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 0.8, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 1, "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "ctr_target_border_count": 1, "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 2, "use_best_model": false, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}, "fingerprint": "862f923ebe53dc5b2c5e0cb1e2c9b406a3d1c8766ba4cda8dbad467d7c400d93"}',NULL,'key BOOSTYARD_ADMIN_KEY','{"commit": "4f2a9c1"}','','commit=4f2a9c1
');
INSERT INTO "models" VALUES('mdl_066414281d75e427b48f9a05','2027-01-02 10:59:55.418061','customers',2,'job_06641427d16624d84bc43fe8','ds_06641427cf603dda872a2799','{"target": "churned", "loss_function": "Logloss", "output": "binary", "output_names": null, "tree_count": 37, "features": ["age", "plan", "spend"], "column_order": ["age", "spend", "plan"], "column_types": {"age": "numeric", "plan": "categorical", "spend": "numeric"}, "baseline": [], "identity_columns": ["customer"], "refit": true, "classes": ["no", "yes"], "positive_label": "yes", "threshold": 0.3, "max_interval": null, "metrics": {"learn": {"Logloss": 0.403529638624997}, "eval": {"Logloss": 0.443137157417988}}, "params": {"average_permutations": true, "boost_from_average": false, "boosting_type": "Plain", "bootstrap_type": "MVS", "border_count": 254, "combinations_ctr": ["Borders", "Counter"], "data_partition": "FeatureParallel", "depth": 4, "detailed_profile": false, "eval_metric": "Logloss", "feature_border_type": "GreedyLogSum", "fold_permutation_block": 2, "gpu_cat_features_storage": "GpuRam", "gpu_ram_part": 0.95, "grow_policy": "SymmetricTree", "has_time": false, "iterations": 37, "l2_leaf_reg": 3.0, "leaf_estimation_backtracking": "AnyImprovement", "leaf_estimation_iterations": 10, "leaf_estimation_method": "Newton", "learning_rate": 0.15, "loss_function": "Logloss", "max_ctr_complexity": 4, "metric_period": 1, "model_shrink_rate": 0.0, "model_size_reg": 0.5, "nan_mode": "Min", "one_hot_max_size": 2, "permutation_count": 4, "random_seed": 0, "random_strength": 1.0, "rsm": 1.0, "score_function": "Cosine", "simple_ctr": ["Borders", "Counter"], "subsample": 0.8, "thread_count": 1, "use_best_model": false, "threshold": 0.3}, "fingerprint": "7a806a0040072ceb768c714cd9c3ecd987a2018bfbc23e10073b17332d3ab3ad"}','promoted','key BOOSTYARD_ADMIN_KEY','{}','','');
CREATE TABLE monitor_references (
	model_id VARCHAR NOT NULL, 
	content JSON NOT NULL, 
	CONSTRAINT pk_monitor_references PRIMARY KEY (model_id), 
	CONSTRAINT fk_monitor_references_model_id FOREIGN KEY(model_id) REFERENCES models (id) ON DELETE CASCADE
);
INSERT INTO "monitor_references" VALUES('mdl_06641427d19c530f12c1c1a4','{"training": {"importance": {"spend": 61.813039454477554, "age": 31.31229209576538, "plan": 6.874668449757055}, "counts": [1500.0, 667.6852099869025, 439.25586852640686, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 2.0, 7.0, 25.0, 28.0, 13.0, 14.0, 24.0, 14.0, 17.0, 24.0, 21.0, 23.0, 26.0, 26.0, 18.0, 19.0, 26.0, 14.0, 22.0, 25.0, 19.0, 11.0, 15.0, 11.0, 31.0, 24.0, 12.0, 9.0, 33.0, 34.0, 24.0, 8.0, 9.0, 7.0, 5.0, 6.0, 18.0, 12.0, 12.0, 10.0, 13.0, 17.0, 18.0, 8.0, 12.0, 14.0, 8.0, 14.0, 15.0, 6.0, 9.0, 6.0, 6.0, 9.0, 15.0, 9.0, 9.0, 6.0, 7.0, 6.0, 11.0, 7.0, 4.0, 4.0, 7.0, 8.0, 6.0, 8.0, 9.0, 3.0, 3.0, 1.0, 6.0, 15.0, 5.0, 8.0, 11.0, 16.0, 3.0, 6.0, 12.0, 10.0, 24.0, 8.0, 14.0, 12.0, 9.0, 10.0, 14.0, 11.0, 14.0, 15.0, 12.0, 11.0, 12.0, 12.0, 12.0, 11.0, 10.0, 22.0, 17.0, 10.0, 25.0, 11.0, 22.0, 12.0, 17.0, 12.0, 15.0, 15.0, 18.0, 11.0, 3.0, 1.0, 9.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 79.0, 94.0, 68.0, 27.0, 43.0, 22.0, 52.0, 47.0, 29.0, 57.0, 22.0, 29.0, 29.0, 73.0, 18.0, 98.0, 27.0, 36.0, 49.0, 49.0, 67.0, 19.0, 34.0, 29.0, 23.0, 23.0, 31.0, 19.0, 24.0, 51.0, 25.0, 144.0, 34.0, 29.0, 0.0, 0.0, 517.0, 490.0, 493.0, 0.0, 0.0, 228.0, 41.0, 6.0, 18.0, 5.0, 11.0, 19.0, 17.0, 24.0, 6.0, 23.0, 5.0, 11.0, 7.0, 5.0, 6.0, 36.0, 17.0, 23.0, 60.0, 47.0, 35.0, 22.0, 54.0, 17.0, 7.0, 23.0, 12.0, 6.0, 6.0, 5.0, 24.0, 187.0, 53.0, 12.0, 29.0, 23.0, 11.0, 24.0, 12.0, 12.0, 11.0, 53.0, 6.0, 194.0, 5.0, 6.0, 36.0], "always_moves": [], "tolerances": {}, "score_tolerance": 0.0}, "holdout": {"metrics": {"Logloss": 0.443137157417988, "CrossEntropy": 0.443137157417988, "Accuracy": 0.7964912280701755, "BalancedAccuracy": 0.7899522957662493, "Precision": 0.8086956521739131, "Recall": 0.7209302325581395, "F1": 0.7622950819672132, "TotalF1": 0.7950226819185147, "MCC": 0.5883561817320482, "BrierScore": 0.14386006517518257, "AUC": 0.874950308089843, "PRAUC": 0.8528844252618959}, "rows": 285}}');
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
INSERT INTO "monitors" VALUES('mon_06641427d77b67425909de3d','2027-01-02 10:59:50.820735','churn',NULL,NULL,90,'2027-01-02 10:59:50.174218',3,0,0,NULL,NULL,NULL,NULL,'2027-01-02 11:59:51.158553',1,0,NULL);
INSERT INTO "monitors" VALUES('mon_06641427d78f7ec0eabdeb26','2027-01-02 10:59:50.825873','customers','2027-01-02 10:59:50.826281','customer',3650,'2027-01-02 10:59:50.837481',100,0,2,NULL,NULL,NULL,NULL,'2027-01-02 11:59:55.190900',2,0,NULL);
CREATE TABLE removals (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	"key" VARCHAR NOT NULL, 
	recorded_at DATETIME NOT NULL, 
	is_being_written BOOLEAN NOT NULL, 
	job_id VARCHAR
);
INSERT INTO "removals" VALUES(4,'jobs/job_06641427c1b5ae004593aa63/snapshots','2027-01-02 10:59:50.021655',0,NULL);
INSERT INTO "removals" VALUES(8,'jobs/job_06641427d16624d84bc43fe8/snapshots','2027-01-02 10:59:50.525018',0,NULL);
INSERT INTO "removals" VALUES(10,'schedules/sch_06641427cfa28fa7c7191542/run_06641427cfc4c0e0b8933770-1','2027-01-02 10:59:50.746913',0,NULL);
INSERT INTO "removals" VALUES(14,'monitors/mon_06641427d78f7ec0eabdeb26/lbl_06641427dc398b2697d2c7eb.parquet','2027-01-02 10:59:55.211166',0,NULL);
INSERT INTO "removals" VALUES(17,'jobs/job_066414281c28719a73dcad2a/snapshots','2027-01-02 10:59:55.391494',0,NULL);
INSERT INTO "removals" VALUES(19,'models/mdl_066414281e2e9d47afcfbb22','2027-01-02 10:59:55.495052',0,NULL);
INSERT INTO "removals" VALUES(21,'jobs/job_066414281e0372d583e34def/snapshots','2027-01-02 10:59:55.495052',0,NULL);
INSERT INTO "removals" VALUES(22,'models/mdl_066414281eda5fc258f33529','2027-01-02 10:59:55.541580',0,NULL);
INSERT INTO "removals" VALUES(24,'jobs/job_066414281e1811faee7632a9/snapshots','2027-01-02 10:59:55.541580',0,NULL);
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
INSERT INTO "runs" VALUES('run_06641427cfc4c0e0b8933770','2027-01-02 10:59:50.315218','sch_06641427cfa28fa7c7191542',NULL,NULL,'{"dataset": "customers", "target": "churned", "id_column": "customer", "params": {"iterations": 40, "learning_rate": 0.15, "depth": 4, "thread_count": 1}}','{"alias": "champion", "metric": null, "min_rows": 50, "dataset": null}','promoted','There was no champion, and the challenger clearly beats a constant prediction (Logloss 0.4431 against 0.6887 on 285 rows).','2027-01-02 10:59:50.603700',2,0,NULL,'ds_06641427cf603dda872a2799',0,'ds_06641427cf603dda872a2799','aed1f1acb3a7b4f2e522dcadd5f33126ccefa2a6c3a186e35e0a75e39cf55c86','job_06641427d16624d84bc43fe8','mdl_06641427d19c530f12c1c1a4','["age", "plan", "spend"]',NULL,'{"metric": "Logloss", "rows": 285, "challenger_score": 0.443137157417988, "champion_score": null, "constant_score": 0.6886541362692272, "gain": null, "gain_interval": null, "warnings": []}',NULL,NULL,'{"set_aside": [], "left_out_rows": 0, "warnings": []}',NULL,NULL);
INSERT INTO "runs" VALUES('run_06641427d5a2cf4fcef1169e','2027-01-02 10:59:50.699737','sch_06641427cfa28fa7c7191542',NULL,NULL,'{"dataset": "customers", "target": "churned", "id_column": "customer", "params": {"iterations": 40, "learning_rate": 0.15, "depth": 4, "thread_count": 1}}','{"alias": "champion", "metric": null, "min_rows": 50, "dataset": null}','rejected','The 300 new rows of customers@2, from row 1501 to row 1800, are suspect: their labels run against the champion''s scores (rank correlation -0.77, where 0.73 is usual for such rows), as flipped or swapped labels do. They are set aside; if they are right, accept them. No other rows are new.','2027-01-02 10:59:50.743301',1,0,NULL,'ds_06641427d56e7eabe4edb10b',0,'ds_06641427d56e7eabe4edb10b','00927e586b1ccb6458f97791edb608fa280a0ca975a2265663e27c02505202f4',NULL,NULL,NULL,'mdl_06641427d19c530f12c1c1a4',NULL,NULL,NULL,'{"set_aside": ["bat_06641427d639900659ab934d"], "left_out_rows": 300, "warnings": []}','schedules/sch_06641427cfa28fa7c7191542/run_06641427d5a2cf4fcef1169e-1',NULL);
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
INSERT INTO "schedules" VALUES('sch_06641427cbd3d431e3adcd8d','2027-01-02 10:59:50.056938','weekly','0 3 * * 1','UTC',NULL,NULL,'{"dataset": "churn", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','{"alias": "champion", "metric": null, "min_rows": 50, "dataset": null}',NULL,'["The job holds out 21 rows; models are rejected until 50 can be judged on."]',NULL);
INSERT INTO "schedules" VALUES('sch_06641427cfa28fa7c7191542','2027-01-02 10:59:50.306469','customers','0 3 29 2 *','UTC',NULL,NULL,'{"dataset": "customers", "target": "churned", "id_column": "customer", "params": {"iterations": 40, "learning_rate": 0.15, "depth": 4, "thread_count": 1}}','{"alias": "champion", "metric": null, "min_rows": 50, "dataset": null}',NULL,'[]',NULL);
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
INSERT INTO "studies" VALUES('std_066414281e18889711264f0f','2027-01-02 10:59:55.449265',NULL,NULL,'cross_validation','{"kind": "cross_validation", "job": {"dataset": "churn", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}, "folds": 2}','{"dataset": "ds_06641427c03a89b66b813fa8", "target": "churned", "params": {"iterations": 8, "depth": 3, "learning_rate": 0.5}}','{"dataset_id": "ds_06641427c03a89b66b813fa8", "eval_dataset_id": null, "pairs_dataset_id": null, "init_model_id": null, "model_name": "churn", "features": ["age", "joined", "plan", "zip"], "output": "binary", "classes": ["no", "yes"], "positive_label": "yes", "learn_rows": 60, "eval_rows": 60, "refit": false, "resolved_params": {"loss_function": "Logloss", "eval_metric": "Logloss", "metric_period": 1, "iterations": 8, "learning_rate": 0.5, "depth": 3, "l2_leaf_reg": 3.0, "model_shrink_rate": 0.0, "random_seed": 0, "boosting_type": "Plain", "grow_policy": "SymmetricTree", "boost_from_average": false, "score_function": "Cosine", "random_strength": 1.0, "rsm": 1.0, "bootstrap_type": "MVS", "subsample": 1.0, "leaf_estimation_method": "Newton", "leaf_estimation_iterations": 10, "leaf_estimation_backtracking": "AnyImprovement", "border_count": 254, "feature_border_type": "GreedyLogSum", "nan_mode": "Min", "one_hot_max_size": 2, "simple_ctr": ["Borders", "Counter"], "combinations_ctr": ["Borders", "Counter"], "max_ctr_complexity": 4, "model_size_reg": 0.5, "has_time": false, "permutation_count": 4, "average_permutations": true, "fold_permutation_block": 1, "use_best_model": true, "best_model_min_trees": 1, "thread_count": -1, "data_partition": "FeatureParallel", "gpu_ram_part": 0.95, "gpu_cat_features_storage": "GpuRam", "detailed_profile": false}, "members": 1, "warnings": []}','{"folds": 2, "splitting": "stratified"}',0,'[]','succeeded',3,0,NULL,2,2,'2027-01-02 10:59:55.454109','2027-01-02 10:59:55.565423','{"kind": "cross_validation", "splitting": "stratified", "folds": 2, "best_tree_count": 5, "mean": 0.39647836278223414, "std": 0.05257239106190637, "learn": {"Logloss": {"mean": [0.49788787612416097, 0.38343949252964626, 0.31228050146150754, 0.2770438847022426, 0.2519191917064277, 0.22998700089437307, 0.21486816111947737, 0.18434600163180523], "std": [0.012502959822131945, 0.07705743569290763, 0.036947654922250044, 0.02211607430775288, 0.011820614817920658, 0.026021653971297676, 0.04737196662061323, 0.05998119493282646]}}, "eval": {"Logloss": {"mean": [0.5091233348775852, 0.4534922817633741, 0.41851995673854847, 0.41843455829782195, 0.39647836278223414, 0.41330879502432033, 0.4168876669590463, 0.42877742114158246], "std": [0.025406136446865627, 0.01686933661155455, 0.04084915082519971, 0.052338145766225114, 0.05257239106190637, 0.04264874938898634, 0.0485392116919838, 0.036926149121145994]}}}',3.96478362782234139416e-01,NULL,NULL,'key BOOSTYARD_ADMIN_KEY');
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
INSERT INTO "traffic_hours" VALUES('mon_06641427d77b67425909de3d','2027-01-02 10:00:00.000000',1,'2027-01-02 10:59:50.174218',3,0,X'7801636000010E8763278FC9B4A97EB497DA9856A7B7F6A63D587894180D019A86C087A19ACE1C681A2CA3868F86C068088C86C0808700AEF2199738BA83D1D5A1F3191C5075A0CBC3F8E8345C970300153C139E',NULL);
INSERT INTO "traffic_hours" VALUES('mon_06641427d78f7ec0eabdeb26','2027-01-02 10:00:00.000000',1,'2027-01-02 10:59:50.837481',100,0,X'7801ED94B16D025110447F48784804040E4E04D6852EC0C28B1CB8060A72E61A5C85BB70E03E9C400758F0E76D30A7AF9FE0EC0898DB99D9D97FABD32FE5FA3BC6FBD7EFD365FD161FDF3F9FA7DD3E6EF4F2B76CE0BE1B08C5393205DE6BF1E7972AACACC63E88A7EEF95B3EF81E920F722EFAE0BD6EF12D1FFE166EA276BA4E1EE83AE7058B72F07B4D7FEA7A70DE6BFC2DBE37873EB09B87A1713E64CF8307538FCA648D413C650F677B567FE65A9D3CC1A6671EFA82CB06FE71030F51C347E156C8BDCBF70A722FE5772A3F353E47E6C0338F3C78E6727FB88E0FC457DFA29419AFF3790EEFE9FDE480CFEA3F085F85E8E0243E7311849C0B34B9B0BF3C8FF2F0D107C283F43BB6F2E07DDFE4A17BEDF399F718721ABA3FF3EC011F389223DF6435ED43FC014FCD6110',NULL);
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
