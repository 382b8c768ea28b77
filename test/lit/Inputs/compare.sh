# Usage: compare.sh passes|shares|fails|agrees PROGRAM [ARGUMENT...]
#
# Runs PROGRAM and PROGRAM.plain, which must print the same and end with the same status. Prints the
# run-time checks that the program reports in functions with `kernel` in their name.
#   passes: every check passes, and one guards two or more loops.
#   shares: every check passes, and guards code that runs on threads.
#   fails:  every check fails.
#   agrees: there is a check.
# $EMULATOR, if set, runs the programs.
expected=$1 program=$2
shift 2

complain() {
    echo "$program: $1" >&2
    exit 1
}

$EMULATOR "$program.plain" "$@" >"$program.expected" 2>"$program.errors"
plain_status=$?
$EMULATOR "$program" "$@" >"$program.actual" 2>"$program.errors"
status=$?
grep '^lory: [^ ]*kernel' "$program.errors" | tee "$program.checks"

[ -s "$program.expected" ] || complain "the plain build prints nothing"
diff "$program.expected" "$program.actual" >&2 || complain "the output differs from the plain build's"
[ $status = $plain_status ] || complain "the status is $status, not $plain_status"
[ -s "$program.checks" ] || complain "no kernel reached a run-time check"
case $expected in
passes)
    grep -q 'check failed' "$program.checks" && complain "a check failed"
    grep -q 'check passed, depth [2-9]' "$program.checks" || complain "no nest was transformed"
    ;;
shares)
    grep -qv 'check passed, .*, parallel' "$program.checks" && complain "a region did not run on threads"
    ;;
fails)
    grep -q 'check passed' "$program.checks" && complain "a check passed"
    ;;
esac
exit 0
