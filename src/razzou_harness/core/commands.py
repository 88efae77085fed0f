"""What `decide` can ask for. A command is its own key: an equal one goes on running, and one that is no longer
asked for is cancelled. So each carries whatever would make its result void, and is safe to carry out twice."""

from dataclasses import dataclass
from typing import ClassVar

from razzou_harness.core.events import Event
from razzou_harness.core.records import Job
from razzou_harness.core.reviews.records import Reviewer
from razzou_harness.core.team.records import Item


@dataclass(frozen=True)
class Command:
    subject: str  # the key of a feature, plan or owner action, or a sandbox's name
    verb: ClassVar[str]

    @property
    def step(self) -> str:
        return f"{self.verb} {self.subject}".strip()


@dataclass(frozen=True)
class Prepare(Command):
    """Start an attempt, and ready its sandbox: init.sh, the baseline, its own checks failing."""

    epoch: int
    verb = "preparing"


@dataclass(frozen=True)
class Launch(Command):
    """Reserve a readied attempt's allowance, and let its agent start."""

    attempt: int
    verb = "launching"


@dataclass(frozen=True)
class Develop(Command):
    attempt: int
    halt: bool = False  # end its agent
    verb = "running the Developer of"


@dataclass(frozen=True)
class Collect(Command):
    attempt: int
    verb = "collecting the work on"


@dataclass(frozen=True)
class Judge(Command):
    """Build the attempt's candidate on `head`, and check it. That is the plan's, or the commit ahead at the gate."""

    attempt: int
    head: str | None
    epoch: int
    verb = "checking"


@dataclass(frozen=True)
class Sync(Command):
    """Build the candidate that takes the trunk into a plan branch, and check it."""

    head: str
    epoch: int
    verb = "merging the trunk into"


@dataclass(frozen=True)
class Validate(Command):
    """The plan's full run."""

    head: str
    epoch: int
    verb = "validating"


@dataclass(frozen=True)
class Merge(Command):
    """Build the candidate that takes a validated plan into the trunk."""

    head: str
    trunk: str
    epoch: int
    verb = "merging"


@dataclass(frozen=True)
class Publish(Command):
    """Open a plan's pull request, or bring its text up to date."""

    version: str
    verb = "writing the pull request of"


@dataclass(frozen=True)
class PublishDesign(Command):
    """The same for a module's design, whose lock it also keeps right."""

    version: str
    verb = "writing the pull request for the design of"


@dataclass(frozen=True)
class AwaitCi(Command):
    """The observer brings the news. This only says that there is work going on."""

    verb = "waiting for the CI of"


@dataclass(frozen=True)
class Diagnose(Command):
    """Fetch the logs of a plan's failed jobs, and hold it."""

    version: str
    verb = "reading the CI logs of"


@dataclass(frozen=True)
class ReadEstimate(Command):
    head: str
    job: Job
    verb = "reading the cost estimate of"


@dataclass(frozen=True)
class MergePull(Command):
    head: str
    trunk: str
    verb = "merging the pull request of"


@dataclass(frozen=True)
class Land(Command):
    commit: str
    verb = "landing a commit of"


@dataclass(frozen=True)
class VerifyPlan(Command):
    """Run a merged plan's post-deploy checks on the trunk."""

    epoch: int
    verb = "running the post-deploy checks of"


@dataclass(frozen=True)
class VerifyAction(Command):
    epoch: int
    verb = "verifying"


@dataclass(frozen=True)
class Brief(Command):
    """Ready a sandbox for a turn of the Manager, an Architect or a reviewer."""

    item: Item

    @property
    def step(self) -> str:
        return f"briefing the {self.item.role.title()} on {self.subject or 'its messages'}"


@dataclass(frozen=True)
class Play(Command):
    """Run the agent of a turn, and answer its calls."""

    halt: bool
    verb = "running the turn in"


@dataclass(frozen=True)
class PostReview(Command):
    """Tell the forge whatever it lacks of that review. What that is stays out of the key, so no write is cut short."""

    commit: str
    reviewer: Reviewer
    verb = "posting the review of"


@dataclass(frozen=True)
class Settle(Command):
    """Read the meter of a sandbox whose run is over, however it ended."""

    verb = "reading the meter of"


@dataclass(frozen=True)
class AwaitKeys(Command):
    """Lift the missing-key pause once the keys are there. It only waits, so it doesn't count as work."""

    epoch: int
    verb = "looking for keys"


@dataclass(frozen=True)
class AwaitCheckout(Command):
    """Lift the hold of a merge once the owner's work is out of its way. That only waits, too."""

    head: str
    trunk: str
    verb = "watching the checkout for"


@dataclass(frozen=True)
class AwaitGateway(Command):
    """Lift the pause once the gateway answers. Work goes on by itself then, so this counts as work."""

    verb = "waiting for the gateway"


@dataclass(frozen=True)
class AwaitNetwork(Command):
    """Lift the pause once the machine has its network back. That counts as work too."""

    verb = "waiting for the network"


@dataclass(frozen=True)
class AwaitForge(Command):
    """Lift the pause once the forge answers. That counts as work too."""

    verb = "waiting for GitHub"


# An event needs no task: the engine records it, and asks again.
Step = Command | Event
