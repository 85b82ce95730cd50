"""Putting an audit entry into words, in English or Chinese.

An entry is stored as an action and a terse detail, such as `prune` and `1 show, 1 image (2.0 kB):
untracked=true`. Stored entries never change, so this module reads what every release has written.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Literal

from picledger.config import units

Language = Literal["en", "zh"]

_MOST_NAMED = 3

# Each phrase is in English and in Chinese.
_PHRASES = {
    "rm": ("Deleted {}", "删除了 {}"),
    "rm named": ("Deleted {}: {}", "删除了 {}：{}"),
    "rm image": ("Deleted the image {} from its show", "从展示中删除了图片 {}"),
    "rm proxied": ("Deleted the image {} from conversations", "从对话中删除了图片 {}"),
    "rm everywhere": ("Deleted the image {} everywhere", "从所有位置删除了图片 {}"),
    "prune": ("Pruned {}: {}", "清理了 {}：{}"),
    "users add": ("Added the user {}: {}", "添加了用户 {}：{}"),
    "users set": ("Changed the user {}: {}", "修改了用户 {}：{}"),
    "users rotate": ("Gave {} a new token", "为 {} 更换了令牌"),
    "users revoke": ("Revoked the user {}", "吊销了用户 {}"),
    "users resume": ("Resumed the user {}", "恢复了用户 {}"),
    "upstreams add": ("Pointed the upstream {} at {}", "将上游 {} 指向 {}"),
    "upstreams rm": ("Removed the upstream {}", "移除了上游 {}"),
    "notify": ("Set {}'s questions to go to {} after {}", "将 {} 的提问发往 {}，延迟 {}"),
    "notify off": ("Stopped sending {}'s questions", "停止发送 {} 的提问"),
    "once set": ("Changed the image-once rule for {}: {}", "修改了 {} 的图片只发一次规则：{}"),
    "once set all": ("Replaced all image-once rules: {}", "替换了所有图片只发一次规则：{}"),
    "once reset": ("Reset the image-once rule for {}", "重置了 {} 的图片只发一次规则"),
    ",": (", ", "，"),
    "()": ("{} ({})", "{}（{}）"),
    "more": ("and more", "等"),
    "nothing": ("nothing", "无"),
    "threads": ("with message threads", "使用消息线程"),
    "owned": ("{1}'s {0}", "{1} 的 {0}"),
    "linked": ("the image {} in {}", "{1} 中的图片 {0}"),
    "expired": ("what had expired", "已过期的内容"),
    "age": ("unused for {}", "{}未使用"),
    "size": ("down to {}", "缩减至 {}"),
    "session": ("the session “{}”", "会话“{}”"),
    "owner": ("owned by {}", "属于 {}"),
    "untracked": ("untracked files too", "包括未登记的文件"),
    "admin=true": ("an admin", "管理员"),
    "admin=false": ("not an admin", "非管理员"),
    "quota": ("a quota of {}", "配额 {}"),
    "quota=none": ("no quota", "不限配额"),
    "expires": ("expires on {}", "{} 到期"),
    "expires=none": ("never expires", "永不过期"),
    "on": ("on", "开启"),
    "off": ("off", "关闭"),
    "none": ("no limit", "不限"),
    "default": ("the default", "默认"),
    "models": ("only for {}", "仅用于 {}"),
    "no models": ("for all models", "用于所有模型"),
    "force": ("forced for {}", "强制用于 {}"),
    "no force": ("forced for no model", "不强制用于任何模型"),
    "keep": ("images stay for: {}", "图片保留范围：{}"),
    "batch": ("a batch", "一批"),
    "turn": ("a turn", "一轮"),
    "request": ("a request", "一次请求"),
    "maxImages": ("images in a request: {}", "每次请求的图片数：{}"),
    "maxRequestBytes": ("size of a request: {}", "请求大小：{}"),
    "maxImageBytes": ("size of an image: {}", "图片大小：{}"),
    "maxImageSide": ("pixels on a side: {}", "图片边长像素：{}"),
}
_CHINESE_NOUNS = {
    "show": "次展示",
    "pick": "次提问",
    "occurrence": "处对话引用",
    "image": "张图片",
    "image link": "个图片链接",
    "day": "天",
    "hour": "小时",
    "minute": "分钟",
    "second": "秒",
}
_SPANS = {"day": 86_400, "hour": 3_600, "minute": 60}

_AMOUNT = re.compile(r"([\d,]*\d) (image link|show|pick|occurrence|image)s?(?: \((.+?)\))?")
# Release 0.2.0 did not quote a session or an owner, so only the order tells where a value ends.
_FILTERS = re.compile(
    r"(?:olderThanSeconds=(?P<age>\S+) ?)?(?:maxSize=(?P<size>\d+) ?)?"
    r"(?:sessionId=(?P<session>.*?))?(?: ?owner=(?P<owner>\S+))?"
    r"(?P<untracked> ?untracked=[Tt]rue)?(?: ?dryRun=True)?",
    re.DOTALL,
)


def describe(action: str, detail: str, language: Language) -> str:
    """Return an entry as one sentence, or as it is stored if it was cut short or is unknown."""
    with suppress(LookupError, ValueError, TypeError):
        return _Wording(language).sentence(action, detail)
    return f"{action}: {detail}"


class _Wording:
    """Parses the details of audit entries, and words them in one language."""

    def __init__(self, language: Language) -> None:
        self._is_chinese = language == "zh"

    def sentence(self, action: str, detail: str) -> str:
        match action:
            case "rm":
                return self._removal(detail)
            case "prune":
                amounts, filters = detail.split(": ", 1)
                return self._say(action, self._amounts(amounts), self._list(self._filters(filters)))
            case "users add" | "users set":
                name, *terms = detail.split()
                return self._say(action, name, self._list(map(self._term, terms)))
            case "upstreams add":
                name, url, *flags = detail.split()
                said = self._say(action, name, url)
                return self._list([said, *(self._say(flag.lstrip("-")) for flag in flags)])
            case "notify":
                name, scheme, delay = detail.split()
                return self._say(action, name, scheme, self._span(float(delay.rstrip("s"))))
            case "once set":
                return self._rules(detail)
        return self._say(action, detail)

    def _removal(self, detail: str) -> str:
        if found := re.fullmatch(r"the image (\w+) \((\w+)\)", detail):
            return self._say(f"rm {found[2]}", found[1])
        amounts, _, named = detail.partition(": ")
        if not named:
            return self._say("rm", self._amounts(amounts))
        return self._say("rm named", self._amounts(amounts), self._list(self._targets(named)))

    def _targets(self, named: str) -> Iterator[str]:
        if named.startswith("the session "):
            yield self._say("session", named.removeprefix("the session "))
            return
        targets = named.split(", ")
        for target in targets[:_MOST_NAMED]:
            match target.split():
                case [row_id, "of", owner]:
                    yield self._say("owned", row_id, owner)
                case ["the", "image", image_id, "in", row_id]:
                    yield self._say("linked", image_id, row_id)
                case _:
                    yield target
        if targets[_MOST_NAMED:]:
            yield self._say("more")

    def _amounts(self, amounts: str) -> str:
        def word(number: str, noun: str, size: str) -> str:
            counted = self._count(int(number.replace(",", "")), noun)
            return self._say("()", counted, size) if size else counted

        return self._list(word(*found) for found in _AMOUNT.findall(amounts))

    def _filters(self, filters: str) -> Iterator[str]:
        if filters == "what has expired":
            yield self._say("expired")
            return
        if not (found := _FILTERS.fullmatch(filters)):
            raise ValueError(filters)
        if found["age"]:
            yield self._say("age", self._span(float(found["age"])))
        if found["size"]:
            yield self._say("size", units.format_size(int(found["size"])))
        yield from (
            self._say(key, _unquoted(found[key])) for key in ("session", "owner") if found[key]
        )
        if found["untracked"]:
            yield self._say("untracked")

    def _term(self, term: str) -> str:
        if term in _PHRASES:
            return self._say(term)
        key, value = term.split("=")
        return self._say(key, units.format_size(int(value)) if key == "quota" else value)

    def _rules(self, detail: str) -> str:
        provider, _, encoded = detail.partition(": {")
        rule = json.loads("{" + encoded)
        if provider != "all rules":
            return self._say("once set", provider, self._list(map(self._setting, rule.items())))
        chosen = {
            name: (item for item in one.items() if item[1] not in (None, []))
            for name, one in rule.items()
        }
        each = (
            self._say("()", name, self._list(map(self._setting, one)))
            for name, one in chosen.items()
        )
        return self._say("once set all", self._list(each))

    def _setting(self, setting: tuple[str, Any]) -> str:
        match setting:
            case ("enabled", is_on):
                return self._say("on" if is_on else "off")
            case ("models" | "force" as key, models):
                return self._say(key, self._list(models)) if models else self._say(f"no {key}")
            case ("keep", span):
                return self._say("keep", self._say(span or "default"))
        name, limit = setting
        if not limit:
            return self._say(name, self._say("none"))
        return self._say(name, units.format_size(limit) if name.endswith("Bytes") else limit)

    def _span(self, seconds: float) -> str:
        unit = next((unit for unit, length in _SPANS.items() if seconds >= length), "second")
        number = round(seconds / _SPANS.get(unit, 1), 2)
        return self._count(int(number) if number.is_integer() else number, unit)

    def _count(self, number: float, noun: str) -> str:
        return (
            f"{number:,} {_CHINESE_NOUNS[noun]}" if self._is_chinese else units.count(number, noun)
        )

    def _list(self, parts: Iterable[str]) -> str:
        return self._say(",").join(parts) or self._say("nothing")

    def _say(self, phrase: str, *values: object) -> str:
        return _PHRASES[phrase][self._is_chinese].format(*values)


def _unquoted(value: str) -> str:
    with suppress(ValueError):
        return str(json.loads(value)) if value.startswith('"') else value
    return value
