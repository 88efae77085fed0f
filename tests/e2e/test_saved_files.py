import pytest

from tests.support.designs import feature, plan

pytestmark = [pytest.mark.sandbox, pytest.mark.both_drivers]


def test_scripts_that_were_saved_on_windows_judge_as_meant_and_land_unchanged(owner):
    # As it is, bash would skip the `set -e`, and so pass this check before the work.
    script = "#!/bin/bash\r\nset -e\r\n. harness/lib.sh\r\ntest -f $made\r\ntest -f F01\r\necho fine\r\n"
    files = {"init.sh": "\ufeffset -eu\r\ntouch /tmp/made\r\n", "harness/check.sh": script}
    owner.write(files)
    (owner.root / "harness/check.sh").chmod(0o755)
    files |= {"harness/lib.sh": "made=/tmp/made\n", ".gitattributes": "lib.sh text eol=crlf\n"}
    owner.design(plan(feature("F01", "harness/check.sh")), agent="touch F01; git commit -qam mine", files=files)
    owner.up()
    assert owner.git("show", "--format=", "--name-only", "plan/m/P1").split() == ["F01", "progress.txt"]
