"""Passwords that their place in a command gives away: clients' flags, and Redis and SQL statements."""

from spanguard.detectors.context import before
from spanguard.detectors.patterns import Pattern
from spanguard.detectors.rules import CUED, Found, Rule, Validator
from spanguard.detectors.secrets.passwords import is_chosen, is_real
from spanguard.detectors.secrets.randomness import is_strong

# Arguments are parted by spaces,
# by a continued line (whose backslash decoding may have taken), or by the quotes and commas of a list.
_GAP = r"(?:[ \t]+(?:\\\s+|\n[ \t]+)?|[\"'], ?[\"'])"
_ARGUMENTS = r"(?:[^\n|;&]|\\\n| \n[ \t])*?"
_BARE = r"[^\s\"'`;|&<>\\]"
# No JSON string ends in such a quote, so a value cannot reach from one string into the next.
VALUE = rf"(?:'[^'\"\n,:\]}}][^'\"\n]*'|\"[^\"\n\s,:\]}}][^\"\n]*\"|{_BARE}+)"
SQL_HASH = r"(?i:md5|sha[12]?|crypt|password)\("
_USER = r"[\w.@\\/$-]+"
_LOGINS = r"docker|podman|nerdctl|buildah|skopeo|oras|crane|registry|acr|az|oc|cf|argocd|ibmcloud|npm|vault|tkn"

# Each row: the programs, and what stands just before the password.
_FLAGS = (
    (r"sshpass", rf"-p{_GAP}?"),
    (rf"(?:{_LOGINS}){_GAP}login", rf"-p(?:{_GAP}|=)"),
    (r"(?:redis|valkey|keydb)-(?:cli|benchmark)", rf"-a{_GAP}"),
    (r"mysql\w*|mariadb[\w-]*|7z[ar]?|unrar|rar", r"-p"),
    (r"mongo(?:sh|dump|restore|export|import|stat|top)?|cqlsh|cypher-shell|beeline|rabbitmqadmin|couchbase-cli|mycli"
     r"|evil-winrm|nxc|crackmapexec|rdesktop|ncftp\w*|psexec|security|hdbsql|racadm|twine|useradd|usermod|hydra",
     rf"-p{_GAP}"),
    (r"sqlcmd|bcp|osql|isql|tsql|mosquitto_[ps]ub|ipmitool|zip|unzip|snowsql", rf"-P{_GAP}?"),
    (r"ldap(?:search|add|modify|delete|whoami|passwd)|vsql", rf"-w{_GAP}?"),
    (r"snmp(?:bulk)?(?:walk|get|set|trap)", rf"-[AXc]{_GAP}"),
    (r"plink|pscp|putty|psftp", rf"-pw{_GAP}"),
    (r"ssh-keygen", rf"-[NP]{_GAP}"),
    (r"openssl", rf"-(?:pass(?:in|out|word)?{_GAP}[\"']?pass:|k{_GAP})"),
    (r"x?freerdp\d?|cmdkey", r"/p(?:ass)?:"),
    (r"curl", rf"(?:-[uU]|--(?:proxy-)?user)(?:{_GAP}|=)?[\"']?{_USER}:"),
    (r"https?|xh|etcdctl", rf"(?:-a|--auth|--user)(?:{_GAP}|=)[\"']?{_USER}:"),
    (r"lftp", rf"-u{_GAP}[\"']?{_USER},"),
    (r"smbclient|rpcclient", rf"-U{_GAP}?[\"']?{_USER}%"),
    (r"htpasswd", rf"-[a-zA-Z]*(?:b[a-mo-zA-Z]*{_GAP}\S+|(?:n[a-zA-Z]*b|b[a-zA-Z]*n)[a-zA-Z]*){_GAP}{_USER}{_GAP}"),
    (r"rabbitmqctl", rf"(?:add_user|change_password|authenticate_user){_GAP}[\"']?{_USER}[\"']?{_GAP}"),
    (r"mosquitto_passwd", rf"-b{_GAP}(?:-c{_GAP})?\S+{_GAP}{_USER}{_GAP}"),
    (r"mysqladmin|mariadb-admin", rf"password{_GAP}"),
    (r"neo4j-admin|grafana(?:-cli)?", rf"(?:set-initial|reset-admin)-password{_GAP}"),
    (r"poetry", rf"http-basic\.\S+{_GAP}{_USER}{_GAP}"),
    (r"schtasks", rf"/(?i:rp){_GAP}"),
    (r"mc", rf"(?:alias set|config host add)(?:{_GAP}\S+){{3}}{_GAP}"),
    (r"wpa_passphrase", rf"{VALUE}{_GAP}"),
    (r"pdftk", rf"(?:input|owner|user)_pw{_GAP}"),
    (r"net use", rf"/user:{_USER}{_GAP}"),
    (r"nmcli", rf"(?:password|wifi-sec\.psk){_GAP}"),
)  # fmt: skip
_NAMED_FLAG = (
    r"(?:--(?:[a-z]+[_.-]){0,3}(?:password|passwd|passphrase|pass|pwd?|requirepass)|-[Pp]ass(?:word|wd)?|-pwd|-(?:src"
    r"|dest)?(?:store|key)pass)"
)
# Manuals write "the -p flag" and "--password PASSWORD".
_NOT_A_VALUE = Pattern(
    r"\A(?:[-=$%/~.(*?…]|\W*\z|[A-Z_-]+[,.\])]*\z|\d{1,5}(?::\d+)?\z|[a-z_]+[,.:)]\z|[A-Z][a-z]+\z|\w+\("
    r"|[a-z]+(?:_[a-z]+)+\z"
    r"|(?:flags?|options?|arguments?|parameters?|switch|instead|followed|prompts?|requires?|specif[a-z]+"
    r"|string|value|text"
    r"|without|should|which|because|always|through|provided|command|defaults?|failed|failure|error|required|success\w*"
    r"|enabled|disabled|support\w*|methods?|mechanisms?|directive|setting|username)\z)"
)
# As Jest prints after "PASS". A generated password may hold a slash and a dot too, so the extension must be a real one.
_TEST_FILE = Pattern(r"(?:/|[._](?:test|spec)).*\.(?:[cm]?[jt]sx?|vue|py|rb|go|rs|php|java|lua|sh|sql|ya?ml|json)\z")
_HAS_OTHER_P = Pattern(r"\b(?:mysql\w*|mariadb|journalctl|systemd-run|ps|git|docker[ -]compose)[ .\"']")
_PORT_OR_PATH = Pattern(r"\A[\"']?(?:[\d.:,-]+(?:/(?:tcp|udp))?|[\w.-]*/[\w./-]*|[\w-]+\.[a-z]{2,4})[\"']?\z")
_SHORTEST_WORD, _SHORTEST = 6, 4
_LONGEST_COMMAND = 300


def value_at(text: bytes, start: int, end: int) -> Found:
    """A password in its place may be a plain word, but not a slot or the next word of a sentence."""
    is_quoted = text[start] in b"\"'"
    if is_quoted:
        start, end = start + 1, end - 1
    else:
        end = start + len(text[start:end].rstrip(b".,)]}") or text[start:end])
    value = text[start:end]
    if len(value) < _SHORTEST or not is_real(value):
        return None
    if is_quoted or (is_strong(value) and value[0] not in b"-/~"):
        return start, end, CUED
    is_word = value.isalpha() and len(value) < _SHORTEST_WORD
    return (
        None if is_word or _NOT_A_VALUE.occurs_in(text[start : end + 1].rstrip(b" \n\r\"'`;")) else (start, end, CUED)
    )


def _strong_value_at(text: bytes, start: int, end: int) -> Found:
    return value_at(text, start, end) if is_strong(text[start:end]) else None


def _chosen_value_at(text: bytes, start: int, end: int) -> Found:
    value = text[start:end].strip(b"\"'")
    return value_at(text, start, end) if is_chosen(value) and not _TEST_FILE.occurs_in(value) else None


def _beside_user(text: bytes, start: int, end: int) -> Found:
    """To any other program, `-p` beside a user's name means a password unless it is a port or a path."""
    line = before(text, start, _LONGEST_COMMAND).rpartition(b"\n")[2]
    is_other = _HAS_OTHER_P.occurs_in(line) or _PORT_OR_PATH.occurs_in(text[start:end])
    return None if is_other else _chosen_value_at(text, start, end)


def _rule(lead: str, screen: str, after: str = "", check: Validator = value_at, cue: str = "") -> Rule:
    return Rule("password", rf"{lead}({VALUE}){after}", check, screen=screen, cue=cue, in_urls=True)


_ANY_FLAG = (
    r"[\s\"'](?:-(?:[pPuUNw]|[ak][ \t\"'=])|--(?:user|proxy|auth))|/(?:p|pass|user):|rabbitmqctl|nmcli|htpasswd"
    r"|\bsnmp|_passwd|(?:mysql|mariadb-|neo4j-)admin|mc (?:alias|config)|wpa_pass|pdftk|-admin-pass|http-basic|schtasks"
)
_USER_FLAG = rf"(?:-[uUl]|--?user(?:name)?|--login)(?:{_GAP}|=)[\"']?{_USER}[\"']?"
_ECHOED = r"(?:echo(?: -n)?|printf(?: '%s')?) "
_END = r"[ \t]*(?:[\r\n\"'`;]|\z)"
# FTP, POP and IMAP, routers, LDAP clients and Redis.
_IN_A_PROTOCOL = (
    r"(?:\nPASS|\d LOGIN \S+|\b(?:username \S+ (?:privilege \d+ )?|enable )(?:password|secret)(?: [07])?|\bbindpw"
    r"|\bauth-pass \S+|\d AUTH(?:2 \S+)?) "
)
RULES = [
    *(
        _rule(
            rf"\b(?:{programs})(?:\.exe)?(?:{_GAP}{_ARGUMENTS})??{_GAP}{flag}",
            _ANY_FLAG,
            cue=rf"\b(?:{programs})(?:\.exe)?[ \t\"']",
        )
        for programs, flag in _FLAGS
    ),
    _rule(rf"[ \"']{_USER_FLAG}{_GAP}-[pP]{_GAP}", _ANY_FLAG, check=_beside_user, cue=_USER_FLAG),
    _rule(rf"[ \"']-[pP]{_GAP}", _ANY_FLAG, rf"{_GAP}{_USER_FLAG}", _beside_user, _USER_FLAG),
    _rule(r"(?i:connect to \S+ user \S+ using) ", r"(?i:connect to \S+ user) "),
    _rule(r"\bmachine \S+\s+login \S+\s+password ", r"\blogin \S+\s+password "),
    _rule(_IN_A_PROTOCOL, _IN_A_PROTOCOL, r"(?:[ \t]*(?:[\r\n\"'`;]|\z)| KEYS)", _chosen_value_at),
    _rule(rf"[\s\"']{_NAMED_FLAG}(?:{_GAP}|=)", _NAMED_FLAG),
    _rule(
        _ECHOED, r"--password-stdin|sudo -S|--stdin", rf" ?\| ?{_ARGUMENTS}(?:--password-stdin|sudo -S|passwd --stdin)"
    ),
    _rule(rf"{_ECHOED}[\"']?{_USER}:", "chpasswd", r"[\"']? ?\| ?(?:sudo )?chpasswd"),
    _rule(r"ConvertTo-SecureString (?:-String )?", "ConvertTo-SecureString ", " -AsPlainText"),
    _rule(r"\bnet user \S+ ", r"\bnet user ", " /(?i:add|domain)"),
    # Redis: as typed, as its config has it, as MONITOR prints it, and on the wire.
    _rule(rf"(?:\A|[\n\"'`]|[>:=] ?|HELLO \d |redis-cli [^\n]*)AUTH (?:{_USER} )?", "AUTH ", rf"(?:{_END}| SETNAME)"),
    _rule(
        rf"(?:\A|[\n\"'`]|[>:=] ?|redis-cli [^\n]*)auth (?:{_USER} )?",
        r"(?:\A|[\n\"'`]|[>:=] ?)auth [\"']?\w|redis-cli ",
        _END,
        _strong_value_at,
    ),
    _rule(rf"(?:(?:redis|:\d{{4}})>|db\.(?:statement|query\.text):) auth (?:{_USER} )?", r"[>:] auth ", _END),
    _rule(r"\b(?i:requirepass|masterauth) ", r"(?i:requirepass|masterauth) ", r"(?:\s|\z|[\"'`])"),
    _rule(r"(?i:ACL SETUSER) [^\n]*? >", "(?i:ACL SETUSER) "),
    _rule(rf"\] \"(?i:auth)\" (?:\"{_USER}\" )?", r"\] \"(?i:auth)\" "),
    _rule(r"\*2\r\n\$4\r\n(?i:auth)\r\n\$\d+\r\n", r"\n(?i:auth)\r\n\$"),
    _rule(r"\*3\r\n\$4\r\n(?i:auth)\r\n\$\d+\r\n\S+\r\n\$\d+\r\n", r"\n(?i:auth)\r\n\$"),
    Rule(
        "password",
        r"(?i:identified (?:with \w+ )?by|(?:(?:create|alter) (?:user|role|login) [^\n;]*?"
        r"|set |master_|source_)password(?: for \S+)? ?=?) ?N?('[^'\"\n]+')",
        value_at,
        screen=r"(?i:identified (?:with|by)|(?:create|alter) (?:user|role|login) |set password"
        r"|(?:master|source)_password)",
    ),
    _rule(r"(?i:(?:user|to) \S+ identified by) ", r"(?i:identified (?:with|by))", check=_chosen_value_at),
    _rule(r"(?:USER|TO) \S+ IDENTIFIED BY ", r"(?i:identified (?:with|by))"),
    _rule(rf"(?i:pass|pw)\w* ?= ?{SQL_HASH}", SQL_HASH + "[\"']"),
]
