"""Verdicts as JUnit XML. An inconclusive check is an error, since CI systems show a skip as green."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from railbed.checks.verdict import Judgement

_ELEMENTS = {"pass": "system-out", "fail": "failure", "inconclusive": "error"}


def junit_xml(name: str, judgement: Judgement) -> bytes:
    verdicts = [check.verdict for check in judgement.checks]
    counts = {
        "tests": len(verdicts),
        "failures": verdicts.count("fail"),
        "errors": verdicts.count("inconclusive"),
    }
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", {key: str(count) for key, count in counts.items()}, name=name)
    for check in judgement.checks:
        case = SubElement(suite, "testcase", classname=f"railbed.{name}", name=check.name)
        details = {} if check.passed else {"message": check.reason, "type": check.verdict}
        SubElement(case, _ELEMENTS[check.verdict], details).text = check.reason
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"
