"""The lines that a lab refuses: they would reach outside it, be ignored, or be impossible to undo."""

import re

_OUTSIDE = re.compile(
    r"(output|dump|mgmt|configuration|copy|write|do|agentx|netns|banner motd file)( |$)"
    r"|log (filtered-)?file (?!/var/log/frr/\w[\w.-]*( |$))"
    r"|(match|zebra on-rib-process) script"
)
# vtysh takes the lines of a daemon that is not running, and drops them without a word.
_OTHER_DAEMON = re.compile(
    r"(router |ip |ipv6 |mpls |debug )?(router )?(ospf6?|isis|openfabric|ripng|rip|eigrp|babel|pim6?"
    r"|igmp|mld|msdp|mroute|multicast|nhrp|vrrp|pbr|pbr-map|pbr-policy"
    r"|ldp|l2vpn|nexthop-group|segment-routing)( "
    r"|$)"
)
_IP_LINE = re.compile(
    r"(route|rule|addr|address|neigh|neighbou?r) (add|del|delete|change|replace|append|flush)( [\w./:-]+)*"
    r"|link set (dev )?eth[0-9]+( (mtu [0-9]+|up|down))+",
    re.ASCII,
)
_SYSCTL = re.compile(r"net\.ipv4\.(fib_multipath_\w+|ip_forward\w*|conf\.\w+\.\w+)", re.ASCII)


def _words(line: str) -> str:
    return " ".join(line.split())


def frr_objection(line: str) -> str | None:
    words = _words(line)
    if _OUTSIDE.match(words):
        return "it reaches outside the lab; a log file may be in /var/log/frr"
    if _OTHER_DAEMON.match(words):
        return "a lab runs zebra, bgpd, staticd and bfdd, and this line is for another daemon"
    return None


def ip_objection(line: str) -> str | None:
    words = _words(line)
    if not words or words.startswith("#") or (_IP_LINE.fullmatch(words) and "encap" not in words):
        return None
    return "expected a change of a route, rule, address or neighbour, or 'link set ethN' with mtu, up or down"


def sysctl_objection(line: str) -> str | None:
    key, _, value = line.partition("=")
    if not _SYSCTL.fullmatch(key):
        return "expected net.ipv4.fib_multipath_*, net.ipv4.ip_forward or net.ipv4.conf.DEVICE.*"
    return None if re.fullmatch(r"-?[0-9]{1,10}|0x[0-9a-fA-F]{1,8}", value) else "expected a number"
