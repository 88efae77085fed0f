import pytest

from razzou_harness.roles.paid_calls import paid_calls


def found(file, *lines):
    body = "".join(f"+{line}\n" for line in lines)
    patch = f"diff --git a/{file} b/{file}\n--- /dev/null\n+++ b/{file}\n@@ -0,0 +1,{len(lines)} @@\n{body}"
    return [call.operation for call in paid_calls(patch).calls]


@pytest.mark.parametrize(
    ("file", "line", "operation"),
    [
        ("a.py", "client.invoke_model(body=b)  # the model", "InvokeModel"),
        ("a.py", "s3.get_paginator('list_objects_v2')", "ListObjectsV2"),
        ("a.py", "url = 'a #b'; self.table.scan()", "Scan"),
        ("a.ts", "await client.send(new ScanCommand({}))", "Scan"),
        ("a.js", "fetch('https://x'); sesClient.sendEmail(p).promise()", "SendEmail"),
        ("a.go", "out, err := svc.DetectLabelsWithContext(ctx, in)", "DetectLabels"),
        ("a.go", "p := dynamodb.NewScanPaginator(c, in)", "Scan"),
        ("A.java", "var r = SynthesizeSpeechRequest.builder();", "SynthesizeSpeech"),
        ("A.cs", "await c.StartQueryExecutionAsync(r);", "StartQueryExecution"),
        ("a.rs", "client.analyze_document().send().await", "AnalyzeDocument"),
        ("a.php", "$sfn->startExecution($p);", "StartExecution"),
        ("a.sh", "aws --region eu-west-1 ec2 run-instances --count 9", "RunInstances"),
    ],
)
def test_each_sdks_spelling_is_found(file, line, operation):
    assert found(file, line) == [operation]


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("a.py", "# client.invoke_model(body)"),
        ("a.py", "x = 1  # client.invoke_model(body)"),
        ("a.py", "def invoke_model(body):"),
        ("a.py", "db.query(sql); responses.send_email(to)"),
        ("a.ts", "x(); // client.invokeModel(p)"),
        ("a.ts", "/* client.invokeModel(p) */ x()"),
        ("a.ts", " * Calls invokeModel(p)."),
        ("a.md", "client.invoke_model(body)"),
    ],
)
def test_comments_prose_and_everyday_words_are_not(file, line):
    assert found(file, line) == []


def test_a_real_patch_gives_places_removals_and_what_was_not_scanned(owner):
    owner.commit(
        {"my app.py": "import x\n\nsns.publish(a)\nkeep.invoke_model(b)\n", "gone.py": "polly.synthesize_speech()"}
    )
    (owner.root / "gone.py").unlink()
    code = "import x\nimport y\n\nkeep.invoke_model(b)\ndiff --git a/b b/c\nathena.start_query_execution(q)\n"
    owner.write({"my app.py": code, "a.cob": "CALL", "blob": "\0", "min.js": "x" * 2001, "logo.png": "\0", "a.md": "A"})
    owner.git("add", ".")
    calls, unscanned = paid_calls(owner.git("diff", "--cached", "--stat", "-p") + "\n")
    assert [(call.change, call.service, call.file, call.line) for call in calls] == [
        ("removed", "Polly", "gone.py", 1),
        ("removed", "SNS", "my app.py", 3),
        ("added", "Athena", "my app.py", 6),
    ]
    assert unscanned == ["a.cob", "blob", "min.js"]


def test_a_comment_of_several_lines_is_skipped_and_a_glob_hides_nothing():
    block = ["/*", "client.invokeModel(p)", "*/ s3.putObject(p)"]
    assert found("a.ts", *block, "glob(`a/*`)", "polly.synthesizeSpeech(p)", "/* b */") == [
        "PutObject",
        "SynthesizeSpeech",
    ]
    assert found("a.sh", "/*/bin/setup", "aws ec2 run-instances", "ls */") == ["RunInstances"]
    freed = "diff --git a/a.ts b/a.ts\n+++ b/a.ts\n@@ -1,3 +1,2 @@\n-/*\n+c.invokeModel(p)\n-c.putEvents(p)\n /* b */\n"
    assert [call.operation for call in paid_calls(freed).calls] == ["InvokeModel"]
