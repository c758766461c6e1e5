"""Made-up text of several kinds. No two texts are equal, so no cache can flatter a result."""

import functools
import inspect
import json
import pkgutil
import random
import re
import string
from collections.abc import Callable
from pydoc_data.topics import topics

from stdnum import luhn

_CODE_MODULES = ("argparse", "asyncio.base_events", "dataclasses", "logging", "pathlib", "tarfile", "zipfile")
_NON_LATIN_WORDS = (
    "заказ доставка вчера получил спасибо почему возврат деньги магазин книга адрес можно когда посылка ещё не",
    "订单 已经 发货 请问 什么时候 可以 退款 我们 客服 今天 收到 商品 质量 问题 谢谢 地址 修改 物流 信息 没有",
    "注文 を 確認 しました 配送 は 明日 です 返品 できます か お客様 の 商品 が 届き ません ありがとう",
    "الطلب وصل أمس شكرا لكم متى يمكن استرجاع المبلغ المتجر الكتاب العنوان الشحن لم يصل بعد",
    "मेरा ऑर्डर कब आएगा धन्यवाद पैसे वापस चाहिए दुकान किताब पता बदलना है अभी तक नहीं मिला",
)


@functools.cache
def _sentence_halves() -> tuple[list[str], list[str]]:
    """Openings and endings of the sentences in the language reference that ships with CPython."""
    reference = " ".join(" ".join(topics.values()).split())
    sentences = [found.split() for found in sorted(set(re.findall(r"[A-Z][a-z][\w ,’()-]{50,200}\.", reference)))]
    return (
        [" ".join(words[: len(words) // 2]) for words in sentences],
        [" ".join(words[len(words) // 2 :]) for words in sentences],
    )


@functools.cache
def _code_lines() -> list[str]:
    return [line for name in _CODE_MODULES for line in inspect.getsourcelines(pkgutil.resolve_name(name))[0]]


def _sentence(rng: random.Random) -> str:
    openings, endings = _sentence_halves()
    return f"{rng.choice(openings)} {rng.choice(endings)}" + ("\n" if rng.random() < 0.2 else " ")


def _code(rng: random.Random) -> str:
    start = rng.randrange(len(_code_lines()))
    return "".join(_code_lines()[start : start + 4])


def _record(rng: random.Random) -> str:
    record = {
        "id": f"{rng.getrandbits(64):016x}",
        "sku": f"BK-{rng.randrange(10**5):05}",
        "price": rng.randrange(100, 20000) / 100,
        "in_stock": rng.random() < 0.8,
        "updated": f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}T{rng.randrange(24):02}:00:00Z",
        "title": rng.choice(_sentence_halves()[0]),
    }
    return json.dumps(record) + ","


def _log_line(rng: random.Random) -> str:
    millis = 1_760_000_000_000 + rng.randrange(10**10)
    return (
        f"2026-03-{rng.randint(1, 28):02} {rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02} "
        f"INFO [{rng.randrange(32768)}] 10.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randrange(256)} "
        f"order={rng.randrange(10**9)} ts={millis} status=200 bytes={rng.randrange(10**6)} took={rng.random():.4f}\n"
    )


def _non_latin_sentence(rng: random.Random) -> str:
    return " ".join(rng.choices(rng.choice(_NON_LATIN_WORDS).split(), k=12)) + ". "


_PIECES: dict[str, Callable[[random.Random], str]] = {
    "prose": _sentence,
    "code": _code,
    "json": _record,
    "logs": _log_line,
    "non-latin": _non_latin_sentence,
}
KINDS = tuple(_PIECES)


def text(kind: str, rng: random.Random, size: int) -> str:
    """Whole sentences, lines or records that come to about `size` bytes of UTF-8."""
    pieces = [_PIECES[kind](rng)]
    remaining = size - len(pieces[0].encode())
    while (length := len((piece := _PIECES[kind](rng)).encode())) < 2 * remaining:
        pieces.append(piece)
        remaining -= length
    joined = "".join(pieces)
    return f"[{joined[:-1]}]" if kind == "json" else joined


def sensitive_value(rng: random.Random) -> str:
    """A new email address, card number or cloud key, which the default policy must flag."""
    match rng.randrange(3):
        case 0:
            return "".join(rng.choices(string.ascii_lowercase, k=9)) + "@harborbooks.net"
        case 1:
            digits = f"4539{rng.randrange(10**11):011}"
            return " ".join(re.findall("....", digits + luhn.calc_check_digit(digits)))
        case _:
            return "AKIA" + "".join(rng.sample(string.ascii_uppercase + "234567", k=16))
