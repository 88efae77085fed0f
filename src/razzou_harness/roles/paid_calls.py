"""Finds the pay-per-use AWS calls that a patch adds or removes. It goes by pattern, so it only points the way."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from razzou_harness.text import one_line

LONGEST_LINE = 2000  # a longer one is generated or minified
# By service. One that starts with `?` is an everyday word too, and counts only where its hunk names the service.
_OPERATIONS = {
    "Bedrock": "InvokeModel InvokeModelWithResponseStream ?Converse ConverseStream InvokeAgent RetrieveAndGenerate "
    "CreateModelInvocationJob CreateModelCustomizationJob ApplyGuardrail StartIngestionJob",
    "SageMaker": "InvokeEndpoint InvokeEndpointAsync InvokeEndpointWithResponseStream CreateTrainingJob "
    "CreateTransformJob CreateProcessingJob ?CreateEndpoint",
    "Textract": "AnalyzeDocument AnalyzeExpense AnalyzeID DetectDocumentText StartDocumentAnalysis "
    "StartDocumentTextDetection StartExpenseAnalysis",
    "Rekognition": "DetectLabels DetectFaces ?DetectText DetectModerationLabels CompareFaces IndexFaces "
    "SearchFacesByImage RecognizeCelebrities StartLabelDetection",
    "Comprehend": "DetectSentiment DetectEntities DetectKeyPhrases DetectPiiEntities DetectDominantLanguage "
    "BatchDetectSentiment BatchDetectEntities ClassifyDocument",
    "Transcribe": "StartTranscriptionJob StartStreamTranscription StartCallAnalyticsJob",
    "Translate": "?TranslateText ?TranslateDocument StartTextTranslationJob",
    "Polly": "SynthesizeSpeech StartSpeechSynthesisTask",
    "Athena": "StartQueryExecution",
    "Glue": "StartJobRun StartCrawler",
    "Lambda": "?Invoke InvokeWithResponseStream",
    "Step Functions": "?StartExecution StartSyncExecution",
    "SES": "?SendEmail SendRawEmail SendBulkEmail SendTemplatedEmail SendBulkTemplatedEmail",
    "SNS": "?Publish ?PublishBatch",
    "SMS": "SendTextMessage SendVoiceMessage",
    "SQS": "?SendMessage SendMessageBatch ?ReceiveMessage",
    "EventBridge": "PutEvents",
    "Kinesis": "PutRecord PutRecords PutRecordBatch",
    "DynamoDB": "?Scan ?Query ?PutItem ?GetItem ?UpdateItem BatchGetItem BatchWriteItem TransactWriteItems "
    "ExportTableToPointInTime",
    "S3": "PutObject ?GetObject CopyObject ListObjectsV2 SelectObjectContent ?RestoreObject ?UploadFile ?UploadFileobj",
    "CloudWatch": "PutMetricData GetMetricData PutLogEvents ?StartQuery",
    "CloudFront": "CreateInvalidation",
    "Cost Explorer": "GetCostAndUsage GetCostForecast",
    "KMS": "GenerateDataKey ?Encrypt ?Decrypt",
    "Secrets Manager": "GetSecretValue BatchGetSecretValue",
    "Location": "SearchPlaceIndexForText SearchPlaceIndexForPosition ?CalculateRoute",
    "EC2": "RunInstances CreateFleet RequestSpotInstances",
    "ECS": "?RunTask",
    "Batch": "?SubmitJob",
    "CodeBuild": "?StartBuild",
    "EMR": "RunJobFlow",
}
_ALSO_NAMED = {
    "Step Functions": "sfn|step.?functions?",
    "DynamoDB": "dynamo|ddb|table",
    "CloudWatch": "cloudwatch|logs",
}
_KNOWN = {
    name.lstrip("?").lower(): (service, name.lstrip("?"), name.startswith("?"))
    for service, names in _OPERATIONS.items()
    for name in names.split()
}
# A call or a constructor in any SDK, a paginator by its name, or the AWS CLI.
_USE = re.compile(
    r"""\bget_paginator\(\s?["'](?P<pages>\w+)|\b(?P<call>\w{4,80})\s?[({]|\b(?P<type>\w{4,80}Request)\b"""
    r"|\baws\s+(?:--\S+\s+(?:\S+\s+)?){0,4}[\w-]+\s+(?P<cli>[a-z][\w-]+)"
)
_AFFIXES = re.compile(r"^(?:paginate|new)|(?:command|request|async|withcontext|paginator|pages)+$")
_DEFINITION = re.compile(r"\b(?:def|function|func|fn|fun)\s+$")
_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_HASH, _SLASH = r"(?:^|\s)#.*", r"(?<!:)//.*|/\*.*?(?:\*/|$)|^\s*\*(?:\s.*|/|$)"
_COMMENTS = {
    suffix: re.compile(f"({_STRING})|{comment}")
    for suffixes, comment in {
        "py rb sh bash": _HASH,
        "js jsx mjs cjs ts tsx mts cts vue svelte go java kt kts scala cs rs swift": _SLASH,
        "php": f"{_HASH}|{_SLASH}",
    }.items()
    for suffix in suffixes.split()
}
_NO_CODE = re.compile(
    r"(?i)(?:^|/)(?:LICEN[CS]E|README|\.\w+ignore|\.gitattributes|go\.(?:mod|sum))$"
    r"|\.(?:md|rst|txt|csv|json|lock|toml|ini|cfg|css|scss|svg|png|jpe?g|gif|webp|ico|woff2?|pdf|tf|tfvars|hcl)$"
)


class Call(NamedTuple):
    change: Literal["added", "removed"]
    service: str  # "Bedrock"
    operation: str  # "InvokeModel", however the SDK spells it
    file: str  # one safe line, like `code`
    line: int  # in the new file if it is added, else in the old one
    code: str


class PaidCalls(NamedTuple):
    calls: list[Call]
    unscanned: list[str]  # changed files that may be code: of another language, binary, or with very long lines


class _Hunk(NamedTuple):
    file: str
    lines: list[tuple[str, int, str]]  # "+", "-" or " "; its number; its text


def paid_calls(patch: str) -> PaidCalls:
    """`patch` is git's, with context lines, as from `Mirror.patch`. Comments are skipped. The lists have no limit."""
    calls, unscanned = list[Call](), dict[str, None]()
    for hunk in _hunks(patch):
        comments = _COMMENTS.get(hunk.file.rpartition(".")[2].lower())
        if _NO_CODE.search(hunk.file):
            continue
        if not (comments and hunk.lines) or any(len(text) > LONGEST_LINE for _, _, text in hunk.lines):
            unscanned[hunk.file] = None
        if comments:
            code = _outside_blocks(hunk.lines) if _SLASH in comments.pattern else hunk.lines
            lines = [(sign, at, comments.sub(r"\1", text)) for sign, at, text in code if len(text) <= LONGEST_LINE]
            calls += _calls(_Hunk(hunk.file, lines))
    return PaidCalls(calls, [*unscanned])


def _outside_blocks(lines: list[tuple[str, int, str]]) -> list[tuple[str, int, str]]:
    """Blanks comments of several lines. One counts if it begins a line and ends in the hunk, since a glob may not."""
    texts = [text for _, _, text in lines]
    for side in "-+":
        block: list[int] = []
        for index, (sign, _, text) in enumerate(lines):
            if sign not in (side, " ") or not (block or text.lstrip().startswith("/*")):
                continue
            block.append(index)
            if "*/" in text:
                for each in (each for each in block if lines[each][0] == side):
                    texts[each] = lines[each][2].partition("*/")[2]
                block = []
    return [(sign, at, text) for (sign, at, _), text in zip(lines, texts, strict=True)]


def _calls(hunk: _Hunk) -> Iterator[Call]:
    around = re.sub(r"([a-z\d])([A-Z])", r"\1 \2", "\n".join([hunk.file, *(text for _, _, text in hunk.lines)]))
    named: dict[str, bool] = {}
    for sign, number, text in hunk.lines:
        for service, operation, everyday in dict.fromkeys(_operations(text) if sign != " " else ()):
            if everyday and service not in named:
                names = _ALSO_NAMED.get(service, " ?".join(re.findall(r"[A-Z][a-z]+|\w+", service)))
                named[service] = bool(re.search(rf"(?i)(?<![a-z])(?:{names})(?:db|v2)?(?![a-z])", around))
            if not everyday or named[service]:
                yield Call(
                    "added" if sign == "+" else "removed", service, operation, hunk.file, number, one_line(text, 200)
                )


def _operations(text: str) -> Iterator[tuple[str, str, bool]]:
    for use in _USE.finditer(text):
        word = re.sub("[_-]", "", use[use.lastgroup or 0]).lower()
        found = _KNOWN.get(word) or _KNOWN.get(_AFFIXES.sub("", word))
        if found and not _DEFINITION.search(text[max(use.start() - 20, 0) : use.start()]):
            service, operation, everyday = found
            yield service, operation, everyday and not word.endswith("command")  # only the AWS SDK spells it so


def _hunks(patch: str) -> Iterator[_Hunk]:
    """A binary file is one with no lines. A changed line starts with its sign, so it can't pass for a header."""
    for part in re.split(r"(?m)^diff --git ", patch)[1:]:
        header, *hunks = re.split(r"(?m)^@@ -(\d+)\S* \+(\d+)\S* @@.*\n", part)
        names = (
            re.findall(r'(?m)^(?:---|\+\+\+) "?[ab]/(.*?)"?\t?$', header) or re.findall(r' "?b/(.*?)"?\n', header)[:1]
        )
        file = one_line(names[-1] if names else header.partition("\n")[0], 300)
        if re.search(r"(?m)^(?:Binary files |GIT binary patch)", header):
            yield _Hunk(file, [])
        for old, new, body in zip(hunks[::3], hunks[1::3], hunks[2::3], strict=True):
            numbers, lines = {"-": int(old), "+": int(new)}, []
            for sign, text in re.findall(r"(?m)^([-+ ])(.*)", body):
                lines.append((sign, numbers.get(sign, 0), text))
                for side in "-+":
                    numbers[side] += sign in (side, " ")
            yield _Hunk(file, lines)
