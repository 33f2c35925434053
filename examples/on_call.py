"""Take one page on the bundled bookshelf, revert the commit that caused it, and get the verdict."""

from forge.drill import Stack, verify_run

with Stack("bookshelf") as stack, stack.incident("latency-cache-stampede") as incident:
    print(incident.brief)

    # An agent would choose these commands. Each runs in the sandbox.
    print(incident.shell("git log --stat -3").output)
    done = incident.shell("git revert --no-edit HEAD", timeout=30)
    print(done.exit_code, done.output)

    record = incident.submit("Revert the last commit", rca="It turned the cache off.")

print(record.verdict, record.score)
for check in record.checks:
    print("ok  " if check.ok else "FAIL", check.id, check.detail)
print("Graded again:", verify_run(record.folder).verdict)
