"""Whether a value is a password. The less its place says, the more the value itself must show."""

from spanguard.detectors.patterns import Pattern
from spanguard.detectors.secrets.randomness import is_filler, is_random, is_reference, is_strong, is_variable

_STAND_IN = Pattern(
    r"(?i)\A(?:(?:(?:my|your|the|some|db|user|app|new|old|test|root|admin|sample|secure|secret|strong)[_-]?)*"
    r"(?:pass(?:word|wd|phrase)?|pwd?|secret|token|(?:api[_-]?)?key)|(?:my|your|the|some|db|user"
    r"|app)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token|key)\d{1,3}"
    r"|x+|\*+|bar|test|p|b|port|x-oauth-basic)\z"
)
_SHOUTED_NAME = Pattern(r"\A[A-Z]+(?:_[A-Z]+)+\z")
_MIXED = Pattern(r"[A-Za-z].*[\d!@#%^*]|[\d!@#%^*].*[A-Za-z]")
FOREIGN_PASSWORD = (
    r"(?i:passwort|kennwort|contraseña|senha|palavra-passe|mot de passe|wachtwoord|hasło|heslo|jelszó|lösenord|passord"
    r"|adgangskode|salasana|şifre|parola|kata sandi|mật khẩu|парол[ьяюие]|κωδικός|密码|密碼|口令|パスワード"
    r"|비밀번호|암호"
    r"|كلمة (?:المرور|السر)|סיסמה|पासवर्ड|รหัสผ่าน)"
)
_NOT_A_PASSWORD = Pattern(
    r"(?i)\A(?:\d+-[a-z]+\z|[a-z]+://|[~.]{0,2}/|[a-z]:\\|\$2[aby]\$|\$?argon2|pbkdf2|\^|:)|[^\x00-\x7f].*[^\x00-\x7f]"
)
_ONLY_WORDS = Pattern(r"\A(?:[A-Za-z ,.:?'-]|[^\x00-\x7f]|\b\d\d? )+!?\z")
_SAYS_PASSWORD = Pattern(
    rf"(?i:\A(?:\S+ .*password|password .*))|\APassword:?\z|\b{FOREIGN_PASSWORD}|\A[^a-zA-Z]*{FOREIGN_PASSWORD}"
)
_SENTENCE = Pattern(r"\A[A-Z][a-z]+(?: \S+){2,} \d\d? |\A[A-Z][a-z]+(?: [a-z]\S*){2,}[.?]\z")
_NAMES_ITSELF = Pattern(r"(?i)passw(?:or)?d|secret")
# SuperSecret123! is a password, and new_password2 a name.
_WITH_CAPITAL_AND_DIGITS = Pattern(r"\A[^_\s]*[A-Z][^_\s]*\d\d[^_\s]*\z")


def is_real(value: bytes) -> bool:
    """Where only a password can stand, anything is one but a slot or a stand-in."""
    is_slot = is_variable(value) or is_reference(value) or is_filler(value)
    return not (is_slot or _STAND_IN.occurs_in(value) or _SHOUTED_NAME.occurs_in(value))


def is_chosen(value: bytes) -> bool:
    """Where a label or the next word of a sentence can stand too, a password needs more than plain letters."""
    return _MIXED.occurs_in(value) or is_strong(value)


def is_password(value: bytes) -> bool:
    """Where only a name vouches for it, it must be long and strong, and no path or message."""
    if len(value) < 8 or is_variable(value) or is_filler(value) or not is_strong(value):
        return False
    if _NOT_A_PASSWORD.occurs_in(value) or is_reference(value) or is_wording(value):
        return False
    is_generated = len(value) >= 16 and value.isalnum() and is_random(value)
    return not _NAMES_ITSELF.occurs_in(value) or is_generated or _WITH_CAPITAL_AND_DIGITS.occurs_in(value)


def is_wording(value: bytes) -> bool:
    """Whether this is a form's label or message in some language, as translation files have under `password`."""
    return _ONLY_WORDS.occurs_in(value) and (_SAYS_PASSWORD.occurs_in(value) or _SENTENCE.occurs_in(value))
