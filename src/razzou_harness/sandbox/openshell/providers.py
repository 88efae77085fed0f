"""Keys on OpenShell: a provider holds the secret, and its profile says where it may go."""

import secrets
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from razzou_harness.errors import HarnessError, InvalidInput
from razzou_harness.network.policy import AWS_HOST, AWS_VARIABLE, model_provider_name
from razzou_harness.sandbox.driver import AwsRole, NeedsRepair, SandboxError, SandboxSpec, StoredKey
from razzou_harness.sandbox.openshell.failures import Failed
from razzou_harness.sandbox.openshell.profiles import (
    ASSUME_ROLE,
    CLAUDE_KEYS,
    aws_profile,
    is_ours,
    key_profile,
    program_path,
    registry_profile,
)
from razzou_harness.sandbox.openshell.routes import Routes
from razzou_harness.sandbox.openshell.wire import Json, Wire
from razzou_harness.text import listing, one_line

_ABSENT = ("NOT_FOUND",)


class Providers:
    def __init__(self, wire: Wire, routes: Routes) -> None:
        self._wire, self._routes = wire, routes

    async def find(self, name: str) -> StoredKey | None:
        provider = await self._get(name)
        return await self._key(provider) if provider else None

    async def list(self) -> list[StoredKey]:
        providers = await self._wire.pages("ListProviders", "providers", {})
        return [key for provider in providers if (key := await self._key(provider))]

    async def _get(self, name: str) -> Json:
        return dict((await self._wire.call("GetProvider", {"name": name}, excused=_ABSENT)).get("provider", {}))

    async def _key(self, provider: Json) -> StoredKey | None:
        """None for one that is half made, or that would open more than one host."""
        name, held = (
            provider["metadata"]["name"],
            {*provider.get("credentials", ()), *provider.get("credential_handles", ())},
        )
        if not held:
            return None
        reply = await self._wire.call("GetProviderProfile", {"id": provider["type"]}, excused=_ABSENT)
        profile = reply.get("profile", {})
        declared = [variable for each in profile.get("credentials", ()) for variable in each.get("env_vars", ())]
        places = {
            (endpoint.get("host", ""), port)
            for endpoint in profile.get("endpoints", ())
            for port in endpoint.get("ports") or [endpoint.get("port")]
        }
        if not places and AWS_VARIABLE in held.intersection(declared):
            return StoredKey(name, AWS_HOST, AWS_VARIABLE) if await self._is_renewed(name) else None
        variable = next((variable for variable in declared if variable in held), None)
        host = self._routes.host_at(*places) if len(places) == 1 else None
        return StoredKey(name, host, variable) if host and variable else None

    async def _is_renewed(self, name: str) -> bool:
        reply = await self._wire.call(
            "GetProviderRefreshStatus", {"provider": name, "credential_key": AWS_VARIABLE}, excused=_ABSENT
        )
        ends = [status["expiration_time"] for status in reply.get("credentials", ()) if "expiration_time" in status]
        return any(datetime.fromisoformat(end) > datetime.now(UTC) for end in ends)

    async def store(self, key: StoredKey, secret: str) -> None:
        # An API of the project's may be on a model's host too, and every program may use its key.
        is_model = key.variable in CLAUDE_KEYS or key.provider == model_provider_name(key.host)
        programs = [client.binary for client in self._routes.clients(key.host) if client.binary] if is_model else []
        place, registry = self._routes.place(key.host), self._routes.registries.get(key.host)
        profile = registry_profile(registry, place) if registry else key_profile(key.variable, place, programs)
        await self._provide(key.provider, profile, {key.variable: secret})

    async def verify(self, spec: SandboxSpec) -> None:
        """A profile's binaries are fixed when its key is stored. Another agent would only fail to connect."""
        self._routes.verify()
        for provider in spec.access.providers:
            programs = {client.binary for client in self._routes.clients(provider.host)}.intersection(spec.programs)
            if provider.variable or not programs or not (stored := await self._get(provider.name)):
                continue
            reply = await self._wire.call("GetProviderProfile", {"id": stored["type"]}, excused=_ABSENT)
            allowed = [binary["path"] for binary in reply.get("profile", {}).get("binaries", ())]
            for program in map(str, programs):
                if not any(fnmatchcase(program_path(program), pattern) for pattern in allowed):
                    raise NeedsRepair(
                        f"The gateway's provider {provider.name} doesn't let `{program}` use its key.",
                        f"Store the key again: harness keys set {provider.host}",
                    )

    async def store_role(self, provider: str, role: AwsRole) -> None:
        """Configuring a role replaces the one before at once, so it is first tried on a provider that nothing uses."""
        trial = f"harness-trial-{secrets.token_hex(6)}"
        try:
            await self._assume(trial, role)
        finally:
            with suppress(SandboxError):
                await self._wire.call("DeleteProvider", {"name": trial, "allow_missing": True})
        await self._assume(provider, role)

    async def _assume(self, name: str, role: AwsRole) -> None:
        await self._provide(name, aws_profile(), {})
        subject = {"provider": name, "credential_key": AWS_VARIABLE}
        material = {
            "role_arn": role.arn,
            "session_name": "harness-agents",
            "aws_region": role.region,
            "aws_access_key_id": role.access_key_id,
            "aws_secret_access_key": role.secret_access_key,
        }
        refresh = {"strategy": ASSUME_ROLE, "material": material, "secret_material_keys": ["aws_secret_access_key"]}
        await self._wire.call("ConfigureProviderRefresh", subject | refresh)
        try:
            why = (await self._wire.call("RotateProviderCredential", subject)).get("status", {}).get("last_error")
        except Failed as failed:
            why = failed.details
        if why or not await self.find(name):
            reason = one_line(str(why or "it gave no credentials").replace(role.secret_access_key, "(the key)"), 400)
            raise HarnessError(
                f"The gateway could not assume {role.arn}: {reason}\n"
                "Check the key, and that the role trusts its user. Nothing was stored."
            )

    async def _provide(self, name: str, profile: Json, credentials: dict[str, str]) -> None:
        await self._import(profile)
        provider = {"metadata": {"name": name}, "credentials": credentials}
        old = await self._get(name)
        if old and old["type"] != profile["id"]:  # a provider's type can't be changed
            await self.remove(name)
        if old.get("type") != profile["id"]:
            new = provider | {"type": profile["id"], "profile_workspace": self._wire.address.workspace}
            if await self._wire.call("CreateProvider", {"provider": new}, excused=("ALREADY_EXISTS",)):
                return
        if credentials:
            await self._wire.call("UpdateProvider", {"provider": provider})

    async def _import(self, profile: Json) -> None:
        async def exists() -> bool:
            return bool(await self._wire.call("GetProviderProfile", {"id": profile["id"]}, excused=_ABSENT))

        if not await exists():
            request = {"profiles": [{"profile": profile, "source": "razzou-harness"}]}
            reply = await self._wire.call("ImportProviderProfiles", request, excused=("ALREADY_EXISTS",))
            if not reply.get("imported") and not await exists():  # a first try may have got through
                why = "; ".join(f"{each.get('field')}: {each.get('message')}" for each in reply.get("diagnostics", ()))
                raise SandboxError(f"The gateway refused the profile {profile['id']}: {one_line(why, 600)}")

    async def remove(self, provider: str) -> None:
        if not (found := await self._get(provider)):
            return
        if not is_ours(found["type"]):
            raise InvalidInput(
                f"The gateway's provider {provider} is not the harness's, so it was left alone. "
                "Choose another name for it in harness/config.json."
            )
        sandboxes = await self._wire.pages("ListSandboxes", "sandboxes", {})
        users = [each["metadata"] for each in sandboxes if provider in each.get("spec", {}).get("providers", ())]
        if strangers := [user["name"] for user in users if "harness.project" not in user.get("labels", ())]:
            raise HarnessError(
                f"The sandbox {listing(strangers)}, which is not the harness's, uses the provider {provider}, so that "
                "was left alone. Delete the sandbox, or choose another name in harness/config.json."
            )
        for user in users:  # an attached one can't be deleted
            request = {"sandbox": user["name"], "provider": provider}
            await self._wire.call("DetachSandboxProvider", request, excused=_ABSENT)
        await self._wire.call("DeleteProvider", {"name": provider, "allow_missing": True})
        others = await self._wire.pages("ListProviders", "providers", {})
        if found["type"].startswith("harness-") and all(other["type"] != found["type"] for other in others):
            profile = {"id": found["type"], "allow_missing": True}
            await self._wire.call("DeleteProviderProfile", profile, excused=("FAILED_PRECONDITION",))
