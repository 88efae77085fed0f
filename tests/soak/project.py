"""The project under soak: its owner, its design, and the scripts that play its roles."""

import shutil
import subprocess
from contextlib import contextmanager

from tests.soak import processes
from tests.soak.witness import CALL, HOST, Witness
from tests.support.designs import feature
from tests.support.owner import Owner

# A feature's name begins with what happens to its first attempt.
SETBACKS = {"fails": "checks_failed", "rejected": "rejected"}
QUIRKS = (*SETBACKS, "asks", "plain")
LINES = 5
ANSWER = "answered"

DEVELOPER = f"""ticket=$({CALL})
name=${{HARNESS_FEATURE##*/}}
for line in $(seq {LINES}); do echo "$ticket line $line"; sleep "$NAP"; done
case $name,$HARNESS_ATTEMPT in
fails*,1) echo wrong > "$name";;
asks*) echo "$HARNESS_FEATURE $ticket $(tool ask_manager '{{"question": "Which?"}}')" > "$name";;
*) echo "$HARNESS_FEATURE $ticket" > "$name";;
esac"""

MANAGER = f"""{CALL} > /dev/null
case $HARNESS_ITEM,${{HARNESS_FEATURE##*/}},$HARNESS_ATTEMPT in
review,rejected*,1) echo Once more.; exit 1;;
question,*) echo {ANSWER};;
*) echo Good.;;
esac"""


def task(name, **more):
    return feature(name, f"grep -q /{name} {name}", **more)


class Project(Owner):
    def __init__(self, folder, witness):
        folder.mkdir()
        super().__init__(folder, folder.parent)
        self.witness, self.plans = witness, {}
        (folder / "tmp").mkdir()
        self.env["TMPDIR"] = str(folder / "tmp")

    def declare(self, plans, nap, **settings):
        """`nap` is the Developer's pause after each of its lines."""
        self.plans = {f"m/{each['id']}": [f"m/{each['id']}/{one['id']}" for one in each["features"]] for each in plans}
        roles = {"agent": f"NAP={nap}\n{DEVELOPER}", "manager": MANAGER, "developer": {"maxAttempts": 5}}
        self.design(*plans, **roles, network={"extraHosts": [HOST]}, **settings)

    def boot(self):
        self.settings["routes"] = []
        self.route(HOST, self.witness.next_boot())

    def reboot_machine(self, wipe):
        """Unlike `reboot`, it also ends what the harness had yet to record. A `wipe` takes the sandboxes' files too."""
        for command in self.daemons:
            command.kill()
            command.wait()
        if self.gateway:
            self.gateway.reboot()
            with self.gateway.lock:
                for sandbox in [*self.gateway.sandboxes.values()] * wipe:
                    self.gateway.engine.delete(sandbox)
        else:
            processes.end_all()
            for home in [*(self.folder / "state").glob("harness/*/sandboxes/*/home")] * wipe:
                shutil.rmtree(home)
        self.boot()

    @property
    def features(self):
        return [key for keys in self.plans.values() for key in keys]

    def merged(self):
        """By the owner's repository: the plans whose work is on the trunk."""
        landed = {*self.landed("main")}
        return [name for name, keys in self.plans.items() if landed.issuperset(keys)]

    def repositories(self):
        return [self.root / ".git", *sorted(self.root.glob(".harness/git/*.git"))]

    def git_in(self, folder, *arguments):
        return subprocess.run(["git", *arguments], cwd=folder, env=self.env, capture_output=True, text=True)


@contextmanager
def new_project(folder, driver):
    with Witness() as witness:
        project = Project(folder, witness)
        try:
            if driver == "openshell":
                project.use_gateway()
            project.boot()
            yield project
        finally:
            project.close()
            processes.end_all()
            processes.reap()
