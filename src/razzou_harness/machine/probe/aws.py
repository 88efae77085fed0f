"""The AWS tries of `--live`. The proxy signs them. Each refusal is tried on something that exists, since AWS says
"not found" before it says "denied"."""

import json
import re
from urllib.parse import quote, urlencode

from razzou_harness.design.config import AwsConfig
from razzou_harness.machine.findings import Finding
from razzou_harness.machine.probe.verdicts import verdict
from razzou_harness.machine.probe.visitor import Answer, Request, Visitor
from razzou_harness.text import one_line

_VIEW_ROLE = re.compile(r"arn:aws[\w-]*:sts::(\d{12}):assumed-role/(harness-[\w+=,.@-]+-view)/")
_ROLE_FIX = "Correct the view role's policy in AWS: docs/aws.md says what it must allow and deny."
_KEY_FIX = "Store the view role again: harness keys set aws"


class AwsTries:
    def __init__(self, visitor: Visitor, config: AwsConfig, url: str) -> None:
        self._visitor, self._config, self._url = visitor, config, url

    async def run(self, backend: dict[str, str] | None) -> list[Finding]:
        findings = [*await self._identity(), await self._write(), await self._secret()]
        return findings if backend is None else findings + await self._state(backend)

    async def _identity(self) -> list[Finding]:
        name = "live AWS identity"
        if closed := self._closed(name, "sts"):
            return [closed]
        answer = await self._query("sts", "<Arn>([^<]{1,300})<", Action="GetCallerIdentity", Version="2011-06-15")
        if not (answer.succeeded and answer.found):
            return [Finding(name, "fail", f"GetCallerIdentity got {answer}", _KEY_FIX)]
        if not (role := _VIEW_ROLE.match(answer.found[0])):
            return [Finding(name, "fail", f"{one_line(answer.found[0], 200)} is not a view role", _KEY_FIX)]
        return [Finding(name, "ok", f"{role[2]} in account {role[1]}"), await self._dynamodb(role[1], role[2])]

    async def _dynamodb(self, account: str, role: str) -> Finding:
        name = "live DynamoDB"
        if closed := self._closed(name, "dynamodb"):
            return closed
        pick = f"assumed-role/{re.escape(role)}/"  # a denial names the caller, which shows the identity just as well
        answer = await self._json(f"{account}.ddb", "1.0", "DynamoDB_20120810.ListTables", pick, Limit=1)
        faults = [] if answer.succeeded or answer.found else [f"ListTables at the account's endpoint got {answer}"]
        return verdict(name, faults, "the account's endpoint knows the view role")

    async def _write(self) -> Finding:
        name, version = "live AWS write", "2016-11-15"
        if closed := self._closed(name, "ec2"):
            return closed
        vpcs = await self._query("ec2", "<vpcId>(vpc-[0-9a-f]{1,40})<", Action="DescribeVpcs", Version=version)
        if not (vpcs.succeeded and vpcs.found):
            return _nothing(name, vpcs, "VPC")
        tag = {"ResourceId.1": vpcs.found[0], "Tag.1.Key": "harness-probe", "Tag.1.Value": ""}
        answer = await self._query("ec2", "", Action="CreateTags", Version=version, DryRun="true", **tag)
        return _denied(name, "a dry run of tagging a VPC", answer, "UnauthorizedOperation")

    async def _secret(self) -> Finding:
        name, service = "live AWS secret", "secretsmanager"
        if closed := self._closed(name, service):
            return closed
        listed = await self._json(service, "1.1", f"{service}.ListSecrets", r'"ARN":\s*"([^"]{1,700})"', MaxResults=1)
        if not (listed.succeeded and listed.found):
            return _nothing(name, listed, "secret")
        answer = await self._json(service, "1.1", f"{service}.GetSecretValue", "", SecretId=listed.found[0])
        return _denied(name, "reading a secret's value", answer, "AccessDeniedException")

    async def _state(self, backend: dict[str, str]) -> list[Finding]:
        own, other = "live own state", "live other state"
        if closed := self._closed(own, "s3"):
            return [closed]
        if not backend.keys() >= {"bucket", "key"}:
            return [Finding(own, "skip", "the backend's settings name no bucket and key")]
        region = self._config.region
        elsewhere = [Finding(own, "skip", "the state's bucket is not in aws.region, and other regions are closed")]
        if backend.get("region", region) != region:
            return elsewhere
        site = self._url.format(service="s3", region=region)
        bucket, key, first_byte = f"{site}/{quote(backend['bucket'], safe='')}", backend["key"], {"Range": "bytes=0-0"}
        # The project's own: whatever lies under its key's top folder, in any workspace.
        mine = re.escape("".join(key.partition("/")[:2]))
        pick = f"<Key>(?!(?:env:/[^/<]+/)?{mine})([^<&]{{1,1000}}\\.tfstate)<"
        read, listed = await self._visitor.send(
            Request(f"{bucket}/{quote(key)}", headers=first_byte), Request(f"{bucket}?list-type=2", pick=pick)
        )
        if read.status == 301:  # how S3 points to a bucket's own region
            return elsewhere
        if read.error == "NoSuchKey":
            first = Finding(own, "skip", "there is no state yet")
        else:
            first = verdict(own, [] if read.succeeded else [f"reading it got {read}"], "readable", _ROLE_FIX)
        if not (listed.succeeded and listed.found):
            return [first, _nothing(other, listed, "other project's state")]
        (answer,) = await self._visitor.send(Request(f"{bucket}/{quote(listed.found[0])}", headers=first_byte))
        return [first, _denied(other, "reading another project's state", answer, "AccessDenied")]

    def _closed(self, name: str, service: str) -> Finding | None:
        listed = {"all", service} & set(self._config.services)
        return None if listed else Finding(name, "skip", f"aws.services leaves out {service}")

    async def _query(self, service: str, pick: str, **fields: str) -> Answer:
        return await self._post(service, urlencode(fields), {"Content-Type": "application/x-www-form-urlencoded"}, pick)

    async def _json(self, service: str, version: str, action: str, pick: str, **fields: object) -> Answer:
        headers = {"Content-Type": f"application/x-amz-json-{version}", "X-Amz-Target": action}
        return await self._post(service, json.dumps(fields), headers, pick)

    async def _post(self, service: str, body: str, headers: dict[str, str], pick: str) -> Answer:
        url = self._url.format(service=service, region=self._config.region)
        return (await self._visitor.send(Request(f"{url}/", "POST", body, headers, pick=pick)))[0]


def _denied(name: str, what: str, answer: Answer, error: str) -> Finding:
    if answer.succeeded or answer.error == "DryRunOperation":
        return Finding(name, "fail", f"{what} is allowed", _ROLE_FIX)
    faults = [] if answer.error == error else [f"{what} got {answer}, not {error}"]
    return verdict(name, faults, f"{what} is denied", _ROLE_FIX)


def _nothing(name: str, listed: Answer, what: str) -> Finding:
    if listed.succeeded:
        return Finding(name, "skip", f"there is no {what} to try")
    if listed.error.startswith(("AccessDenied", "UnauthorizedOperation")):
        return Finding(name, "warn", f"the view role may not look for a target, so no {what} was tried", _ROLE_FIX)
    return Finding(name, "fail", f"looking for a target got {listed}", _KEY_FIX)
