"""Adds up JUnit reports into one line, and shows the unit tests' failures."""

import os
import sys
import xml.etree.ElementTree as ElementTree

passed = failed = skipped = 0
for report in sys.argv[1:]:
    for case in ElementTree.parse(report).iter("testcase"):
        faults = case.findall("failure") + case.findall("error")
        if faults:
            failed += 1
            print(f"FAILED {report}: {case.get('name')}")
            if not report.endswith("-system.xml"):
                print(faults[0].text)
        elif case.find("skipped") is not None:
            skipped += 1
        else:
            passed += 1

print(f"{passed} passed, {failed} failed, {skipped} skipped")
sys.exit(1 if failed or not passed or (skipped and os.environ.get("CI")) else 0)
