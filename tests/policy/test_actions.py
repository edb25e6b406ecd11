import json
import time

import pytest

from tests.support.recordings import conversations
from vouchgate.conversation.messages import ToolCall, parts_in
from vouchgate.conversation.request import Tool
from vouchgate.policy.actions import Effect, effect_of
from vouchgate.wire import CHAT, MESSAGES, RESPONSES
from vouchgate.wire.documents import open_envelope

READ, EDIT, ACT = Effect


def call(name, /, **arguments):
    return ToolCall("1", name, json.dumps(arguments))


def shell(script):
    return call("Bash", command=script)


NAMES = {
    ACT: """send_email sendEmail send-sms mcp__stripe__create_refund gmail.users.messages.send
    book_flight cancelOrder update_reservation_flights delete_file find_and_delete place_order
    mcp__github__merge_pull_request slack_post_message transfer_to_human_agents issue_refund
    mcp__github__create_issue change_status update_user_info toggle_roaming execute_payment
    run_payroll block_card freezeAccount fund_wallet void_invoice rotate_api_key rent_car
    trigger_workflow createIssue""",
    EDIT: """Edit Write MultiEdit NotebookEdit apply_patch TodoWrite update_plan create_file
    str_replace_based_edit_tool TaskUpdate transfer_to_billing_agent KillShell ScheduleWakeup
    search_replace find_replace""",
    READ: """Read get_order order_status message_list search_emails getRefundPolicy calculate
    mcp__delete_service__list_jobs return_policy get_scheduled_transactions issue_read
    code_block block_info fund_details run_tests execute_query""",
}
RISKY = [
    *"""git push
    git -C repo push origin main
    sudo -u root rm -rf build
    rm build -fr
    env A=1 /bin/rm --recursive x
    ls | xargs -n 1 rm -r
    bash -lc 'cd x && git reset --hard'
    echo "$(git clean -fd)"
    echo `git push`
    (cd x; timeout 5 git push)
    find . -name '*.o' -delete
    curl -sX POST https://example.com
    curl https://example.com -d a=1
    kubectl -n prod delete pod x
    terraform -chdir=x apply
    npm publish
    python -m twine upload dist/*
    gh pr merge 3
    gh api repos/a/b/issues -f title=x
    echo hi | mail -s x a@example.com
    dd if=a of=b
    aws s3 rm s3://b/k
    psql -c 'DROP TABLE users'
    echo 'delete from t' | mysql
    docker exec -it db psql -c "truncate t"
    ssh -p 22 host 'rm -rf x'
    for d in a b; do rm -r $d; done
    npx prisma migrate reset
    bundle exec rails db:drop
    python manage.py flush --noinput
    ansible-playbook site.yml
    rclone purge remote:backups
    git checkout -- .
    ./scripts/deploy.sh staging
    npx rimraf dist
    npx vercel --prod
    eval eval eval eval eval eval eval eval ls""".replace("\n    ", "\n").splitlines(),
    "sh <<EOF\ngit push\nEOF",
    "cat <<EOF\n$(git push)\nEOF",
    "cat <<'EOF'\nit's\nEOF\ngit push",
    "echo $((1 << n))\ngit push",
]
HARMLESS = [
    *"""git status && git log --grep push
    echo 'a; git push'
    grep -rn "rm -rf" . | head
    git commit -m "git push && rm -rf x"
    git push --dry-run
    git clean -nd
    git reset HEAD x
    git stash push
    rm -f a.txt
    ls # ; git push
    command -v mail
    curl -fsSL https://example.com
    kubectl get pods
    gh pr view 3
    gh run list
    aws s3 ls
    npx prisma generate
    python manage.py test
    ansible-playbook --check site.yml
    iptables -L
    git restore --staged .
    cat deploy.sh
    psql -c "select 'drop table x'" db""".replace("\n    ", "\n").splitlines(),
    "cat > x.sh <<'EOF'\ngit push\n$(rm -rf x)\nEOF",
    "git commit -m \"$(cat <<'EOF'\nDon't\ngit push\nEOF\n)\"",
]


@pytest.mark.parametrize("effect", NAMES)
def test_names(effect):
    assert [name for name in NAMES[effect].split() if effect_of(call(name)) is not effect] == []


@pytest.mark.parametrize("script", RISKY + HARMLESS)
def test_commands(script):
    code = f"text(await tools.exec_command({json.dumps({'cmd': script})}));"
    argv = call("shell", command=["bash", "-lc", script])
    for made in (shell(script), ToolCall("1", "exec", code), argv):
        assert (effect_of(made) is ACT) == (script in RISKY)


@pytest.mark.parametrize(
    ("made", "description", "effect"),
    [
        (call("op7"), "Sends a payment to a vendor.", ACT),
        (call("op7"), "Use this tool to cancel an order.", ACT),
        (call("check_out"), "Pay for the cart.", ACT),
        (call("list_item"), "Publishes a listing.", ACT),
        (call("search"), "Sends a query to the index.", READ),
        (call("op7"), "Returns the orders that can be deleted.", READ),
        (shell("ls"), "Executes a command. It can permanently delete files.", READ),
        (shell("sed -i s/a/b/ x"), "", EDIT),
        (call("SendMessage"), "Send a message to another agent", EDIT),
        (call("send_message"), "Send a message to a channel", ACT),
        (call("str_replace_editor", command="view"), "", READ),
        (call("query", sql="WITH x AS (SELECT 1) UPDATE t SET a = 1"), "", ACT),
        (call("run_sql", query="select 1; /* x */ delete from t"), "", ACT),
        (call("query", sql="SELECT updated FROM t WHERE a = '; drop table t'"), "", READ),
        (call("web_search", query="delete from a list"), "", READ),
        (call("http_request", method="DELETE"), "", ACT),
        (call("send_request", method="GET"), "", READ),
        (call("calendar", action="create"), "", ACT),
        (call("manage_orders", operation="list"), "", READ),
        (call("memory", action="add"), "", EDIT),
        (call("calculator", operation="add"), "", READ),
        (call("write_stdin", chars="git push\n"), "", ACT),
        (ToolCall("1", "exec", "await tools.mcp__mail__send_email({})"), "", ACT),
    ],
)
def test_descriptions_and_arguments(made, description, effect):
    assert effect_of(made, Tool(made.name, description)) is effect


@pytest.mark.parametrize(
    ("made", "guarded", "unguarded", "picked"),
    [
        (shell("cd x && sudo make ship"), ["MAKE ship*"], [], True),
        (shell("./ship.sh now"), ["./ship.sh*"], [], True),
        (shell("echo make ship"), ["make ship*"], [], False),
        (shell("git -C x push"), [], ["git push*"], False),
        (shell("git push; rm -r x"), [], ["git push*"], True),
        (shell("git push"), ["git *"], ["git push*"], True),
        (call("send_email"), [], ["send_*"], False),
        (call("Read"), ["read"], [], True),
    ],
)
def test_patterns(made, guarded, unguarded, picked):
    assert (effect_of(made, None, guarded, unguarded) is ACT) == picked


def test_no_tool_of_a_real_coding_agent_is_guarded():
    formats = {"messages": MESSAGES, "responses": RESPONSES, "completions": CHAT}
    picked = set()
    for requests in conversations().values():
        for sent in requests[-2:]:
            if wire := formats.get(sent.path.partition("?")[0].rpartition("/")[2]):
                request = wire.decode_request(open_envelope(json.dumps(sent.body).encode()).fields)
                tools = {tool.name: tool for tool in request.tools}
                made = [part for part in parts_in(request.messages) if type(part) is ToolCall]
                for one in (*made, *map(call, tools)):
                    if effect_of(one, tools.get(one.name)) is ACT:
                        picked.add(one.name)
    assert picked == set()


@pytest.mark.parametrize("piece", ["$(", "'a' ", "<<a\n", "sudo ", "; ", "/*", " -X", "update "])
@pytest.mark.parametrize("program", ["", "curl ", "gh api ", "git reset "])
def test_long_input_takes_linear_time(program, piece):
    started = time.process_time()
    effect_of(call("run", command=program + piece * 3000, sql=piece * 3000))
    assert time.process_time() - started < 0.5
