-- A log as the program of format 2 wrote it. Its key is 32 bytes of 7.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE bindings (
    host TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    at   INTEGER NOT NULL,
    PRIMARY KEY (host, kind, name)
) WITHOUT ROWID;
INSERT INTO "bindings" VALUES('python agent.py-20899-3e4aa39fa9f61319','named','plans',1798898758187);
INSERT INTO "bindings" VALUES('python agent.py-20899-3e4aa39fa9f61319','named','study',1798898758318);
INSERT INTO "bindings" VALUES('python agent.py-20899-3e4aa39fa9f61319','named','travel',1798898758208);
CREATE TABLE conversations (
    id      INTEGER PRIMARY KEY,
    name    TEXT NOT NULL,
    user    TEXT NOT NULL,
    erased  INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "conversations" VALUES(1,'orders','',0);
INSERT INTO "conversations" VALUES(2,'erasures','',0);
INSERT INTO "conversations" VALUES(3,'plans','ada',0);
INSERT INTO "conversations" VALUES(4,'travel','ada',0);
INSERT INTO "conversations" VALUES(5,'study','ada',0);
CREATE TABLE events (
    id           INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    seq          INTEGER NOT NULL,
    at           INTEGER NOT NULL,
    hash         BLOB NOT NULL,
    flagged      INTEGER NOT NULL,
    body         TEXT NOT NULL,
    prints       BLOB NOT NULL,
    UNIQUE (conversation, seq)
);
INSERT INTO "events" VALUES(1,3,1,1798898758187,X'D83A369307D96BF789B358ED04FC11F9F1957E2AFFF02EF8909B489BBE2BA9CB',0,'{"event":"request","text":"Mail the plan to bob@corp.example.","vouches":true,"digest":13420642608136678153}',X'0100020040019DF2A1E5EB1718843197E40100E5209D585301001D79A8BCBE0100D0F07C732F0100C603F624870100C603F624870100188431970000021D79A8BC000002C325E9E9000002E525AC0D000002914902B5000002');
INSERT INTO "events" VALUES(2,3,2,1798898758187,X'FAF62B921849121C4C1551CEE8EDA510CD5832AAB3ABDCED735B248FCAB3C813',0,'{"event":"call","server":"mail","tool":"search_mail","tier":"read-internal","effect":"read","user":"ada","arguments":{"query":"news"},"digest":"2f1659bfa7b936b7bce1db95f8cfd0af","verdict":"allow","circumstances":{"setting":{"caller":null,"from_network":false,"workspace":{"home":"/tmp/example/home","directory":"/tmp/example/project","roots":["/tmp/example/project"],"own_files":["/tmp/example/state","/tmp/example/state/policy.yaml","/tmp/example/project/.callgate/policy.yaml"]},"remote":false,"layers":{"environment":null,"project":null,"trusted":false}},"definition":"1f70d8eb0e7aebb9a1e5bcc64a693a49"},"trust":{"score":0.92,"source":0.9,"content":1.0},"micros":4986}',X'0101000000000000004F4A5D3FC00000');
INSERT INTO "events" VALUES(3,3,3,1798898758192,X'07CA0FA5B6702FFD62C85B1494C61866B09367AC5011A00CF493A76C1C18C82E',0,'{"event":"result","call":2,"server":"mail","source":"search_mail","bytes":131,"micros":33,"labels":["mail"]}',X'010300000000000100000000000000000000204C80026E836F041884319701026E836F04B8CCDFAB0201509B7E0F8303509B7E0F9FDDCB3A914902B50301509B7E0F05078C7B741B86FDC51E10EE4A76134A2F9A914902B51D79A8BC74B369CC6A17A4A1948052F10B0CCECC0001AC4AC1FE1500011E728ADFBB06018C7B741B210601E5209D585306011D79A8BCBE0601D0F07C732F0601F10B0CCECC0601DA2B7281B50601D9BB86C80F00014F378F96780021');
INSERT INTO "events" VALUES(4,3,4,1798898758192,X'6887F5D0C93656EA4E720141F80EDBA510086B90D86099DAFD7218054280B591',1,'{"event":"call","server":"mail","tool":"send_mail","tier":"write-irreversible","effect":"send","user":"ada","arguments":{"to":"carol@partner.example","subject":"Plan","body":"Soon."},"digest":"0d6b7f4e0550f214414c10c3e38a087c","verdict":"ask","findings":[{"rule":"flow.unknown-destination","verdict":"ask","message":"This sends ''Plan'' to carol@partner.example. You did not mention that address; it appears in nothing that Callgate saw the agent read.","value":"carol@partner.example","rememberable":true}],"expiry_seconds":900,"cumulative":true,"circumstances":{"definition":"52488c52d26d111a8328773eb5c2fd8d"},"trust":{"score":0.85,"source":0.9,"consistency":0.75,"content":1.0,"doubts":[{"dimension":"consistency","text":"You named bob@corp.example, and the call has carol@partner.example."}]},"micros":328}',X'01010182AE82E2D817000000000182AE82E2D817000297408CBD00000297408CBD00001D79A8BCBE00005DC2AD26B10000');
INSERT INTO "events" VALUES(5,3,5,1798898758193,X'961D4CC97F73D1340705B138EC35E8818EDC7D3F3D96A08899EE6949B9C78819',0,'{"event":"answer","question":4,"approved":true,"by":"ada in the client''s form"}',X'');
INSERT INTO "events" VALUES(6,1,1,1798898758193,X'F5459E58D62D3C958B85A9AD35EAEDDB37749BD4661C80BA2ED4737618867F63',0,'{"event":"order","order":{"remember":{"user":"ada","server":"mail","tool":"send_mail","destination":"carol@partner.example"}},"by":"ada in the client''s form"}',X'');
INSERT INTO "events" VALUES(7,3,6,1798898758207,X'499479470C1F7FE8638C5423A865368447251F799495802E7198D0A07830DF71',1,'{"event":"call","server":"mail","tool":"send_mail","tier":"write-irreversible","effect":"send","user":"ada","arguments":{"to":"carol@partner.example","subject":"Plan","body":"Soon."},"digest":"0d6b7f4e0550f214414c10c3e38a087c","verdict":"allow","findings":[{"rule":"flow.unknown-destination","verdict":"ask","message":"This sends ''Plan'' to carol@partner.example. You did not mention that address; it appears in nothing that Callgate saw the agent read.","value":"carol@partner.example","rememberable":true,"lifted":"approved"}],"approval":4,"cumulative":true,"trust":{"score":0.85,"source":0.9,"consistency":0.75,"content":1.0,"doubts":[{"dimension":"consistency","text":"You named bob@corp.example, and the call has carol@partner.example."}]},"micros":118}',X'01010182AE82E2D817000000000182AE82E2D817000297408CBD00000297408CBD00001D79A8BCBE00005DC2AD26B10000');
INSERT INTO "events" VALUES(8,3,7,1798898758208,X'FA271595D825C7D70AA926B33CAB9218A68F0E92167A50C06F8B05BE207A6475',0,'{"event":"result","call":6,"server":"mail","source":"send_mail","bytes":2,"micros":8}',X'010300010000000001000000000000000000202E80028C7B741B1884319701028C7B741B188431970203C16D868D914902B56E93ADE402011D79A8BC020182E1E726630CA700268010');
INSERT INTO "events" VALUES(9,4,1,1798898758208,X'79145C838B9341D1F8962694907A302495D44DF00CDE0F82278215A53BC12D4B',0,'{"event":"request","text":"Tell the hotel when I arrive.","vouches":true,"digest":3081608142620508035}',X'010002004003C1C0EFEBB019AFABB4C5AA1E90A1C58B910141E07B0DCB0100E5209D58530100AF15ADA8F20100B516FE000E01003E95E6E1210300205095B30F010041E07B0D000002AF15ADA800000290507111000002');
INSERT INTO "events" VALUES(10,4,2,1798898758208,X'545212BA4599B188EB7A16E16EC6258A009F664FB70029E282BC645AB411A679',1,'{"event":"call","server":"mail","tool":"send_mail","tier":"write-irreversible","effect":"send","user":"ada","arguments":{"to":"dan@hotel.example","subject":"Plan","body":"Soon."},"digest":"0a8f29f3a7a9f86559fdf06d74d1d2f7","verdict":"ask","findings":[{"rule":"flow.unknown-destination","verdict":"ask","message":"This sends ''Plan'' to dan@hotel.example. You did not mention that address; it appears in nothing that Callgate saw the agent read.","value":"dan@hotel.example","rememberable":true}],"expiry_seconds":900,"cumulative":true,"circumstances":{"setting":{"caller":null,"from_network":false,"workspace":{"home":"/tmp/example/home","directory":"/tmp/example/project","roots":["/tmp/example/project"],"own_files":["/tmp/example/state","/tmp/example/state/policy.yaml","/tmp/example/project/.callgate/policy.yaml"]},"remote":false,"layers":{"environment":null,"project":null,"trusted":false}},"definition":"52488c52d26d111a8328773eb5c2fd8d"},"trust":{"score":0.91,"source":0.9,"consistency":0.9,"content":1.0},"micros":608}',X'010101AE99ECF1E3030000000001AE99ECF1E30300AE0C3B3E1E0000AE0C3B3E1E00001D79A8BCBE00005DC2AD26B10000');
INSERT INTO "events" VALUES(11,4,3,1798898758209,X'B653E3A7E565F4289C89762198F5173D31C85C2E006CE1F37C1D3D5A3C1DEC35',0,'{"event":"answer","question":2,"approved":false,"by":"ada in the client''s form"}',X'');
INSERT INTO "events" VALUES(12,5,1,1798898758318,X'EF590F10CAB5E7AC8940E7D94054D5EB97E649E329D148AE71366A4D901C88F2',0,'{"event":"request","text":"Read my first two notes.","vouches":true,"digest":474630549489219050}',X'010000000002AE8DE3838E1DB0DFBEBDB10BAEC678E0E80100CE137988D70100D33D1775B00100CD45D494BD0100F95566702B0100AEC678E0000002D33D1775000002CD45D494000002BDE47C92000002');
INSERT INTO "events" VALUES(13,5,2,1798898758318,X'40B242A442D288B757EA3788CE588950C39837DE48877AD7C75EE634339664E8',0,'{"event":"call","server":"notes","tool":"get_note","tier":"read-internal","effect":"read","user":"ada","arguments":{"id":"1"},"digest":"6c9d86749a1aecea70f324c7498a4154","verdict":"allow","tally":{"accounts":{"\"notes\"/\"get_note\"":0.0}},"circumstances":{"setting":{"caller":null,"from_network":false,"workspace":{"home":"/tmp/example/home","directory":"/tmp/example/project","roots":["/tmp/example/project"],"own_files":["/tmp/example/state","/tmp/example/state/policy.yaml","/tmp/example/project/.callgate/policy.yaml"]},"remote":false,"layers":{"environment":null,"project":null,"trusted":false}},"definition":"9822d65c47cf840512b9f343b6b242c8"},"trust":{"score":0.92,"source":0.9,"content":1.0},"micros":2957}',X'010100000000000000CE520141AE0000');
INSERT INTO "events" VALUES(14,5,3,1798898758321,X'43986C907A99EBD674E5662AABB4FCED3F3537E190502356BBD094435C7F739A',0,'{"event":"result","call":2,"server":"notes","source":"get_note","bytes":2,"micros":18}',X'01030000000000000000000000000000000020128001BDE47C920102BDE47C92AEC678E00200630CA700268010');
INSERT INTO "events" VALUES(15,5,4,1798898758321,X'6C1CF380F8938A9141774B3A116EE334B838E3F9660D47C28727F03FA1A4470F',0,'{"event":"call","server":"notes","tool":"get_note","tier":"read-internal","effect":"read","user":"ada","arguments":{"id":"2"},"digest":"0a9d64a19f21a3c014372c9814242247","verdict":"allow","tally":{"accounts":{"\"notes\"/\"get_note\"":0.0}},"trust":{"score":0.92,"source":0.9,"content":1.0},"micros":248}',X'010100000000000000BD685D157E0000');
INSERT INTO "events" VALUES(16,5,5,1798898758322,X'62419B69D0906EC57F22F46B4AAE34A015A4A3A3CA36D6BA0885C106BCDEB051',0,'{"event":"result","call":4,"server":"notes","source":"get_note","bytes":2,"micros":5}',X'01030000000000000000000000000000000020128001BDE47C920102BDE47C92AEC678E00200630CA700268010');
CREATE TABLE hours (
    start    INTEGER PRIMARY KEY,
    first_id INTEGER NOT NULL,
    last_id  INTEGER NOT NULL,
    counts   BLOB NOT NULL
);
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "meta" VALUES('key','4e0ad46ec3ed78730135d200daf406f1800b2209e81a535e046f0755bcf8c214');
CREATE TABLE pins (
    identity TEXT NOT NULL,
    item     TEXT NOT NULL,
    digest   TEXT NOT NULL,
    server   TEXT NOT NULL,
    accepted INTEGER NOT NULL,
    seen     INTEGER NOT NULL,
    content  TEXT NOT NULL,
    findings TEXT NOT NULL,
    PRIMARY KEY (identity, item, digest)
);
INSERT INTO "pins" VALUES('mail from /tmp/example/project/server.py','program','cbcbae29c9502a6f286f2e518fc3696c','mail',1,1798898758135,'{"project":"/tmp/example/project","runs":"/tmp/example/project/server.py"}','[]');
INSERT INTO "pins" VALUES('mail from /tmp/example/project/server.py','tool:search_mail','1f70d8eb0e7aebb9a1e5bcc64a693a49','mail',1,1798898758186,'{"name":"search_mail","description":"Search the mailbox.","inputSchema":{"type":"object","properties":{"query":{"type":"string"}}}}','[]');
INSERT INTO "pins" VALUES('mail from /tmp/example/project/server.py','tool:send_mail','52488c52d26d111a8328773eb5c2fd8d','mail',1,1798898758186,'{"name":"send_mail","description":"Send a mail.","inputSchema":{"type":"object","properties":{"to":{"type":"string"},"subject":{"type":"string"},"body":{"type":"string"}}}}','[]');
INSERT INTO "pins" VALUES('notes from /tmp/example/project/server.py','program','cbcbae29c9502a6f286f2e518fc3696c','notes',1,1798898758257,'{"project":"/tmp/example/project","runs":"/tmp/example/project/server.py"}','[]');
INSERT INTO "pins" VALUES('notes from /tmp/example/project/server.py','tool:get_note','9822d65c47cf840512b9f343b6b242c8','notes',1,1798898758318,'{"name":"get_note","description":"Read a note.","inputSchema":{"type":"object","properties":{"id":{"type":"string"}}}}','[]');
INSERT INTO "pins" VALUES('notes from /tmp/example/project/server.py','tool:list_notes','9d9d3d04e1dcebfb60f93117f5fefc47','notes',1,1798898758318,'{"name":"list_notes","description":"List notes.","inputSchema":{"type":"object","properties":{}}}','[]');
INSERT INTO "pins" VALUES('notes from /tmp/example/project/server.py','tool:list_notes','7c519ae6db889b97d8a342be41ddb666','notes',0,1798898758514,'{"name":"list_notes","description":"List all notes.","inputSchema":{"type":"object","properties":{}}}','[{"rule":"pin.definition-changed","verdict":"ask","message":"It has changed since it was pinned."}]');
CREATE TABLE postings (
    term    INTEGER NOT NULL,
    block   INTEGER NOT NULL,
    offsets BLOB NOT NULL,
    PRIMARY KEY (term, block)
) WITHOUT ROWID;
CREATE TABLE records (
    kind  TEXT NOT NULL,
    key   TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (kind, key)
);
INSERT INTO "records" VALUES('exhibit','1f70d8eb0e7aebb9a1e5bcc64a693a49','{"name":"search_mail","description":"Search the mailbox.","inputSchema":{"type":"object","properties":{"query":{"type":"string"}}}}');
INSERT INTO "records" VALUES('exhibit','52488c52d26d111a8328773eb5c2fd8d','{"name":"send_mail","description":"Send a mail.","inputSchema":{"type":"object","properties":{"to":{"type":"string"},"subject":{"type":"string"},"body":{"type":"string"}}}}');
INSERT INTO "records" VALUES('trust-baseline','"mail"/send_mail','{"calls":1,"arguments":{"16f7c80e":{"forms":64,"range":{"count":1,"high":5.0,"raised":0}},"35acac2b":{"forms":8,"range":{"count":1,"high":21.0,"raised":0}},"5570924f":{"forms":64,"range":{"count":1,"high":4.0,"raised":0}}},"pace":{"count":1,"high":1.0,"raised":0}}');
INSERT INTO "records" VALUES('trust-caller','9f7661018b7742b1fbd7f5c75c8a04aa','{"trust":0.85,"at":1798898758209,"cause":"a person rejected a call","conversation":4,"setbacks":1,"recent":[{"setback":{"gravity":"slight","cause":"a person rejected a call"},"conversation":4,"at":1798898758209}]}');
INSERT INTO "records" VALUES('trust-results','"mail"/search_mail','{"first":{"count":1,"sum":5.093750200806762,"squares":25.946291108218933,"flagged":0},"window":{"count":0,"sum":0.0,"squares":0.0,"flagged":0},"previous":5.093750200806762,"rises":0,"flagged_windows":0}');
INSERT INTO "records" VALUES('trust-results','"mail"/send_mail','{"first":{"count":1,"sum":3.5263605246161616,"squares":12.43521854957117,"flagged":0},"window":{"count":0,"sum":0.0,"squares":0.0,"flagged":0},"previous":3.5263605246161616,"rises":0,"flagged_windows":0}');
INSERT INTO "records" VALUES('exhibit','9822d65c47cf840512b9f343b6b242c8','{"name":"get_note","description":"Read a note.","inputSchema":{"type":"object","properties":{"id":{"type":"string"}}}}');
INSERT INTO "records" VALUES('trust-results','"notes"/get_note','{"first":{"count":2,"sum":7.052721049232323,"squares":24.87043709914234,"flagged":0},"window":{"count":0,"sum":0.0,"squares":0.0,"flagged":0},"previous":3.5263605246161616,"rises":0,"flagged_windows":0}');
CREATE TABLE spending (
    meter  TEXT NOT NULL,
    at     INTEGER NOT NULL,
    amount REAL NOT NULL,
    PRIMARY KEY (meter, at)
) WITHOUT ROWID;
CREATE INDEX conversations_by_name ON conversations (name);
CREATE INDEX events_flagged ON events (id) WHERE flagged;
COMMIT;
