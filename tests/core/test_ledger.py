from razzou_harness.core import ledger


def test_a_summary_is_flattened_cut_and_loses_its_double_quotes():
    line = ledger.accepted_line("T", "m/P1/F01", 2, 'Says "hi"\n\u2028' + "x" * 300)
    assert line.startswith("T feature.accepted m/P1/F01 attempt=2 \"Says 'hi' ")
    assert (len(line.partition('"')[2]), line.splitlines()) == (161, [line])
    assert ledger.accepted(ledger.append(b"no newline", [line])) == {"m/P1/F01": 2}


def test_a_merge_keeps_the_trunks_lines_and_then_the_branchs():
    assert ledger.merge(b"old\r\ntrunk", b"old\nbranch\n") == b"old\r\ntrunk\nbranch\n"
