"""Image-once's report, and its rules. A change of a rule applies from the next request."""

import msgspec

from picledger.admin.endpoints import Context, endpoint
from picledger.admin.users import require_known
from picledger.once import rules
from picledger.once.verdicts import REMEDIES, SAVINGS, Verdict
from picledger.proxy.rescue import learning
from picledger.proxy.threads.offer import offer
from picledger.schemas import parsing
from picledger.schemas.finding import Owner
from picledger.schemas.once import Config, KeptImages, OnceReport, Rule, RuleChange, Saved
from picledger.storage.ledger import Transaction
from picledger.storage.tables import learned_limits, once, upstreams
from picledger.storage.tables.upstreams import Upstream


@endpoint("GET", "/once/config")
async def get_rules(context: Context) -> Config:
    """For admins: the rule for each provider."""
    return await context.store.ledger.read(rules.read)


@endpoint("PUT", "/once/config")
async def put_rules(context: Context, data: Config) -> Config:
    """For admins: replace all the rules, from the next request on."""

    def apply(tx: Transaction) -> Config:
        once.lock_rules(tx)
        context.caller.record(
            tx, "once set", f"all rules: {msgspec.json.encode(data.providers).decode()}"
        )
        return rules.write(tx, data)

    return await context.store.ledger.write(apply)


@endpoint("PATCH", "/once/config")
async def change_rule(context: Context, data: RuleChange) -> Config:
    """For admins: change or drop one provider's rule."""
    provider, changes = data.provider, data.changes
    checked = parsing.convert({"providers": {provider: changes or {}}}, Config).providers[provider]
    names = zip(Rule.__struct_fields__, Rule.__struct_encode_fields__, strict=True)
    given = {name: getattr(checked, name) for name, key in names if key in (changes or {})}
    given |= {name: msgspec.UNSET for name in given if name.startswith("max_") and not given[name]}

    def apply(tx: Transaction) -> Config:
        once.lock_rules(tx)
        providers = rules.read(tx).providers
        if changes is None:
            providers.pop(provider, None)
            learned_limits.forget(tx, provider)
            upstreams.count_reset(tx, provider)
            context.caller.record(tx, "once reset", provider)
        else:
            providers[provider] = msgspec.structs.replace(providers.get(provider, Rule()), **given)
            context.caller.record(
                tx, "once set", f"{provider}: {msgspec.json.encode(changes).decode()}"
            )
        return rules.write(tx, Config(providers))

    return await context.store.ledger.write(apply)


@endpoint("GET", "/once/report", admin_only=False, needs_flush=True)
async def get_report(context: Context, owner: Owner = None) -> OnceReport:
    """What image-once saved you, and why images stayed in. An admin gets everybody's."""
    ledger, owner = context.store.ledger, context.caller.owner_filter(owner)
    await ledger.read(require_known, owner)
    counts = await ledger.read(once.read_counts, owner)
    observations = await ledger.read(learned_limits.find)
    saved = [count for count in counts if count.verdict in SAVINGS]
    known = {one.name: one for one in await ledger.read(upstreams.read_all)}
    return OnceReport(
        providers=(await ledger.read(rules.read)).providers,
        saved=Saved(sum(c.images for c in saved), sum(c.bytes for c in saved)),
        kept=[
            KeptImages(*c, _remedy(Verdict(c.verdict), known.get(c.provider)))
            for c in counts
            if c not in saved
        ],
        learned=learning.report(one for one in observations if owner in (None, one.owner)),
    )


def _remedy(verdict: Verdict, upstream: Upstream | None) -> str:
    """Return what an admin can do about the images that stayed in requests for this reason."""
    if upstream is None or verdict is not Verdict.BOUND_REASONING:
        return REMEDIES[verdict]
    threads = offer(upstream.name, upstream.url, has_threads=upstream.threads)
    return f"{REMEDIES[verdict]} {threads}" if threads else REMEDIES[verdict]
