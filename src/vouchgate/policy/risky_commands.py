"""Shell commands and SQL whose effect cannot be taken back, or reaches beyond the work tree."""

import re

from vouchgate.conversation.commands import TOO_DEEP
from vouchgate.conversation.shell import Command

_CHANGES = (
    "create|delete|destroy|remove|rm|rb|mv|update|put|set|add|apply|deploy|terminate|stop|start"
    "|restart|reboot|send|publish|invoke|modify|attach|detach|purge|scale|rollback|promote|cancel"
)
_WRITING_METHOD = "(?i:POST|PUT|PATCH|DELETE)"
# Programs, and what in their arguments makes them consequential. Each argument has a space on
# either side. A rule that begins with ^ is about the subcommand.
_RULES = {
    f"{TOO_DEEP.replace(' ', '_')} mail mailx sendmail mutt msmtp swaks shred wipefs mkfs fdisk"
    " parted shutdown reboot poweroff halt dropdb dropuser userdel passwd pkill killall scp"
    " rimraf lvremove deploy deploy.sh publish.sh release.sh": "",
    "rm": r" (?:-[a-zA-Z]{0,4}[rR][a-zA-Z]{0,4}|--recursive) ",
    "remove-item rd rmdir del": r"(?i) (?:-recurse|-r|/s) ",
    "dd": r" of=(?!/dev/null)",
    "find": r" -delete | -(?:exec|execdir|ok) (?:sudo )?(?:/bin/)?(?:rm|shred) ",
    "rsync": r" --delete| [\w@.-]++:\S*+ $",
    "git": r"^ (?:push|clean|filter-branch|filter-repo|send-email|stash (?:drop|clear)"
    r"|reflog expire|reset(?=.* --hard )|branch(?=.* -D )|checkout(?=.* (?:-f|--force) )"
    r"|(?:checkout|restore)(?!.* --staged )(?=.* \. )) ",
    "gh glab": r"^ (?!repo clone|config|auth|alias)\S++ (?:create|merge|close|delete|comment|edit"
    r"|review|reopen|upload|run|rerun|cancel|set|archive|transfer|fork|rename|approve) "
    rf"|^ api (?!graphql|.*(?:-X|--method)[ =]?GET)(?=.*(?:(?:-X|--method)[ =]?{_WRITING_METHOD}"
    r"|(?<= )(?:-[fF]|--field|--raw-field|--input) ))|^ api graphql (?=.*mutation)",
    "curl": rf" (?:-[a-zA-Z]{{0,4}}X|--request)[ =]?{_WRITING_METHOD} "
    r"|^(?!.* (?:-G|--get|-X ?GET) )"
    r"(?=.* (?:-[sSLfkiv]{0,4}[dFT]|--data|--json|--form|--upload-file))",
    "wget": rf" --(?:post-(?:data|file)|method[ =]{_WRITING_METHOD})",
    "http https xh invoke-restmethod invoke-webrequest": rf" {_WRITING_METHOD} ",
    "kubectl oc": r"^ (?:delete|apply|create|replace|patch|scale|drain|cordon|taint|set|edit"
    r"|rollout (?:restart|undo)) ",
    "helm": r"^ (?:install|upgrade|uninstall|delete|rollback|push) ",
    "terraform tofu terragrunt pulumi cdk": r"^ (?:run-all )?(?:apply|destroy|import|up|deploy"
    r"|state (?:rm|mv|push)) ",
    "docker podman docker-compose": r"^ (?:\w++ )?(?:push|prune|rm|rmi) |^ (?:compose )?down"
    r"(?=.* (?:-v|--volumes) )",
    "npm pnpm yarn bun cargo poetry uv hatch flit pdm gem twine make just mvn gradle gradlew": (
        r"^ (?:run )?(?:publish|unpublish|deprecate|yank|upload|push|deploy)[ :-]"
    ),
    "aws gcloud az gsutil doctl fly flyctl heroku wrangler firebase serverless stripe": (
        rf"^ (?:[a-z][\w-]*+ ){{0,4}}(?:\w++:)?(?:{_CHANGES}|run-instances)[ -]"
        r"|^ (?:s3 )?(?:cp|sync|rsync) (?=\S++ (?:s3|gs)://)"
    ),
    "vercel netlify": rf" (?:--prod|(?:\w++:)?(?:{_CHANGES})) ",
    "rclone zfs zpool restic": r"^ (?:delete|purge|sync|move|destroy|rollback|forget) ",
    "prisma supabase alembic flyway liquibase knex sequelize": r" (?:reset|push|deploy|downgrade"
    r"|clean|drop-?[Aa]ll|migrate:rollback|db:drop) ",
    "rails rake": r" db:(?:drop|reset|rollback|purge|schema:load)",
    "php": r" artisan (?:migrate:(?:fresh|reset|refresh|rollback)|db:wipe) ",
    "python python3": r"^ \S*manage\.py flush ",
    "ansible-playbook": r"\A(?!.* (?:--check|-C|--syntax-check|--list-\w++) )",
    "iptables ufw": r" (?:-[ADFIPX]|--flush|allow|deny|enable|disable|reset) ",
    "systemctl service": r" (?:stop|restart|disable|mask) ",
    "crontab": r" -r ",
    "redis-cli": r"(?i) (?:flushall|flushdb|del|unlink|set|hset|hdel) ",
    "mongo mongosh": r"\.(?:drop|delete|remove|update|insert|replace)\w{0,10}\(",
}
_BY_PROGRAM = {
    program: pattern
    for programs, rule in _RULES.items()
    for pattern in [re.compile(rule, re.DOTALL)]
    for program in programs.split()
}
_DATABASES = frozenset(
    ("psql", "mysql", "mariadb", "sqlite3", "duckdb", "sqlcmd", "clickhouse-client", "bq", "cqlsh")
)
# Options that take a value, and may stand before a subcommand.
_GLOBAL_OPTION = re.compile(
    r"-[CcnRf]|--(?:git-dir|work-tree|namespace|context|kubeconfig|profile|region|repo|prefix"
    r"|project|filter)"
)
_REHEARSAL = re.compile(r" --(?:help|version|dry-?run(?:=client|=server|=true)?) ")
_GIT_REHEARSAL = re.compile(r" (?:push|clean)(?=.* -[fdx]{0,3}n[fdx]{0,3} )")
_SQL_TEXT = re.compile(r"""'[^']*+'?|--[^\n]*+|/\*(?>(?:[^*]|\*(?!/))*)(?:\*/)?|"[^"]*+"?""")
_SQL_WRITE = re.compile(
    r"(?:^|[;()])\s*+(?:(?:drop|alter)\s++(?:table|database|schema|index|view|user|role|column"
    r"|function|trigger|type|sequence|materialized|procedure|extension)\b|delete\s++from\s"
    r"|truncate\s++(?:table\s|[\w.`]++\s*+(?:[;,]|$|cascade|restart))|(?:grant|revoke)\s++"
    r"(?:all|select|insert|update|delete|usage)\b|(?:insert|replace|merge)\s++(?:\w++\s++){0,2}into\s"
    r"|update\s++(?:[\w.`\[\]]++\s++){1,3}set\s|create\s++(?:table|database|user|role)\s)",
    re.IGNORECASE,
)


def is_risky(command: Command) -> bool:
    program, *words = command.words
    program = program.lower().replace(" ", "_")
    if program in _DATABASES:
        texts = (word.partition("=")[2] if word.startswith("--") else word for word in words)
        return any(map(writes_sql, (command.fed, *texts)))
    rule = _BY_PROGRAM.get("mkfs" if program.startswith("mkfs.") else program)
    if rule is None:
        return False
    # A quoted sentence is one argument, whatever options it names.
    words = [word.replace(" ", "_") for word in words]
    whole = f" {' '.join(words)} "
    from_subcommand = f" {' '.join(without_global_options(words))} "
    if _REHEARSAL.search(whole) or (program == "git" and _GIT_REHEARSAL.match(from_subcommand)):
        return False
    return bool(rule.search(from_subcommand if rule.pattern.startswith("^") else whole))


def without_global_options(words: list[str]) -> list[str]:
    """A program's arguments from its subcommand on: `push` for `-C repo push`."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if _GLOBAL_OPTION.fullmatch(words[at]) else 1
    return words[at:]


def writes_sql(text: str) -> bool:
    bare = _SQL_TEXT.sub(lambda found: " " if found[0][0] in "-/" else "x", text)
    return bool(_SQL_WRITE.search(bare))
