BEGIN TRANSACTION;
CREATE TABLE events (
	seq INTEGER NOT NULL, 
	ts VARCHAR NOT NULL, 
	type VARCHAR NOT NULL, 
	body VARCHAR NOT NULL, 
	PRIMARY KEY (seq)
);
INSERT INTO "events" VALUES(1,'2026-12-30T05:30:40.265Z','plan.recovered','{"plan":"m/P1","commit":"259b3c75a370213373030925fd893686f7032052","merged":true,"accepted":{"m/P1/F01":["d36b52564d8af9a801e65978f13e3548a8ec805b0c2f8c25016bc5ddf784efff",1,"630abd97fde53d450070622c286bec18f78f8b46"]}}');
INSERT INTO "events" VALUES(2,'2026-12-30T05:30:40.267Z','plan.recovered','{"plan":"m/P2","commit":"140a6d8aee882bbc6362457ca340374c1512c555","merged":false,"accepted":{"m/P2/F02":["7917e63fb48d1c414f0b0d675f3e51652612b0290ecac964658ff44fa0ae25db",1,"140a6d8aee882bbc6362457ca340374c1512c555"]}}');
INSERT INTO "events" VALUES(3,'2026-12-30T05:30:40.269Z','design.read','{"branch":"main","commit":"259b3c75a370213373030925fd893686f7032052","digest":"5aa387decf961b281feecf2cf232953661e8580aa4f83e40d56184bc63cdd6cb","design":{"config":{"harnessVersion":"test","project":{"name":"project","repo":null,"bot":null,"trunk":null},"roles":{"architect":{"agent":"claude-code","model":"claude-fable-5-2","effort":"max","command":null,"fallback":[],"turnTimeoutMinutes":180},"manager":{"agent":"none","model":"claude-opus-5-5","effort":"max","command":null,"fallback":[]},"developer":{"agent":"command","model":"claude-opus-5-5","effort":"max","command":["bash","-ec","tool() { \"$HARNESS_TOOL\" \"$@\"; }\ntouch \"${HARNESS_FEATURE##*/}\""],"fallback":[],"attemptTimeoutMinutes":180,"maxAttempts":2,"retry":{"model":null,"effort":null},"silenceMinutes":30,"maxRepeatedFailures":10}},"sandbox":{"driver":"auto","image":"razzou-harness/agent:0.10.0","claudeProvider":"claude-sub","env":{},"initTimeoutSec":900,"snapshot":true},"network":{"bundles":[],"extraHosts":[],"apis":[]},"checks":[],"protect":{"files":[],"review":[],"jsonFields":{},"tomlTables":{}},"aws":null,"terraform":null,"github":{"auth":"app","manage":true,"requiredChecks":["verify","checks"],"applyJob":"tf-apply"},"brakes":{"consecutiveFailures":3,"managerTurnMinutes":90,"planFixRounds":2,"ciFixRounds":2,"deployFixRounds":2},"spend":{"attemptUsd":null,"dayUsd":null,"totalUsd":null,"prices":{}},"ownerTime":{"reservePercent":20},"swarm":{"maxDevelopers":3,"maxPlans":2,"merge":{"code":"daemon","infraMonthlyUsdCeiling":50.0},"requiredStatuses":["harness/security","harness/cost"],"usageCeilingPercent":80,"securityFixRounds":2,"costFixRounds":2,"reviewTimeoutMinutes":30,"reviewersInManual":false},"retention":{"days":30,"minFreeMib":512},"dashboard":{"port":4777}},"plans":{"m/P1":{"id":"P1","module":"m","title":"Plan P1","goal":"A goal.","features":[{"id":"F01","title":"Title of F01","description":"Build F01.","expected":"F01 works.","checks":[{"id":"has-F01","run":"test -f F01","phase":"pre-merge","timeoutSec":600,"needs":[]}],"kind":"app","dependsOn":[],"supersedes":[],"gates":[],"resources":[]}],"dependsOn":null},"m/P2":{"id":"P2","module":"m","title":"Plan P2","goal":"A goal.","features":[{"id":"F02","title":"Title of F02","description":"Build F02.","expected":"F02 works.","checks":[{"id":"has-F02","run":"test -f F02","phase":"pre-merge","timeoutSec":600,"needs":[]}],"kind":"app","dependsOn":[],"supersedes":[],"gates":[],"resources":[]}],"dependsOn":null}},"actions":{},"definitions":{"m/P1/F01":"d36b52564d8af9a801e65978f13e3548a8ec805b0c2f8c25016bc5ddf784efff","m/P2/F02":"7917e63fb48d1c414f0b0d675f3e51652612b0290ecac964658ff44fa0ae25db"},"prompts":{}}}');
INSERT INTO "events" VALUES(4,'2026-12-30T05:30:41.242Z','daemon.started','{"version":"0.10.0"}');
INSERT INTO "events" VALUES(5,'2026-12-30T05:30:41.262Z','plan.synced','{"plan":"m/P2","commit":"140a6d8aee882bbc6362457ca340374c1512c555","trunk":"259b3c75a370213373030925fd893686f7032052","epoch":1}');
INSERT INTO "events" VALUES(6,'2026-12-30T05:30:41.303Z','plan.validated','{"plan":"m/P2","commit":"140a6d8aee882bbc6362457ca340374c1512c555","proof":"8cd5f49e9848cd9bfba8c2441a602ab472bf43e856186a86228e93bb1c909121"}');
INSERT INTO "events" VALUES(7,'2026-12-30T05:30:41.334Z','daemon.stopped','{}');
CREATE TABLE receipts (
	seq INTEGER NOT NULL, 
	feature VARCHAR NOT NULL, 
	commit_id VARCHAR NOT NULL, 
	body VARCHAR NOT NULL, 
	PRIMARY KEY (seq)
);
CREATE TABLE views (
	name VARCHAR NOT NULL, 
	version VARCHAR NOT NULL, 
	seq INTEGER NOT NULL, 
	body VARCHAR NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "views" VALUES('status','0.10.0',7,'{"paused": [], "trunk": {"branch": "main", "commit": "259b3c75a370213373030925fd893686f7032052"}, "modules": {"m": {"state": null, "title": null, "proposals": 0, "accepted": null, "design": null, "pull": null, "ownerHours": null, "ownerMinutes": {"available": null, "done": 0, "planned": 0, "unestimated": []}}}, "plans": {"m/P1": {"state": "completed", "title": "Plan P1", "branch": "plan/m/P1", "head": "259b3c75a370213373030925fd893686f7032052", "merge": "259b3c75a370213373030925fd893686f7032052", "summary": null, "protected": [], "pull": null}, "m/P2": {"state": "ready_to_merge", "title": "Plan P2", "branch": "plan/m/P2", "head": "140a6d8aee882bbc6362457ca340374c1512c555", "merge": null, "summary": null, "protected": [], "pull": null}}, "features": {"m/P1/F01": {"state": "accepted", "attempts": 1, "commit": "630abd97fde53d450070622c286bec18f78f8b46", "title": "Title of F01", "phase": null, "sandbox": null}, "m/P2/F02": {"state": "accepted", "attempts": 1, "commit": "140a6d8aee882bbc6362457ca340374c1512c555", "title": "Title of F02", "phase": null, "sandbox": null}}, "actions": {}, "turns": [], "queued": [], "managed": false, "flaky": {}, "caps": {"cpus": null, "memoryMib": null, "processes": null}, "spend": {"totalUsd": 0, "days": {}, "caps": {"attemptUsd": null, "dayUsd": null, "totalUsd": null}, "running": []}, "usage": {}, "needs": [{"kind": "merge", "message": "m/P2 is built and checked, on the branch plan/m/P2.", "command": "harness merge m/P2", "subject": "m/P2", "id": "merge:m/P2", "why": null}]}');
CREATE INDEX ix_receipts_commit_id ON receipts (commit_id);
CREATE INDEX ix_receipts_feature ON receipts (feature);
COMMIT;
PRAGMA user_version = 1;
