# Usage: edit.sh WRITTEN FUNCTION STEP...
#
# Prints a file of schedules with FUNCTION's first region from WRITTEN, and these steps from line 3 on.
written=$1 function=$2
shift 2
echo 'lory schedules 1'
grep -m1 "^region \"$function\"" "$written"
printf '%s\n' "$@"
