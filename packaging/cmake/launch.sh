# Usage: sh launch.sh PLUGIN [LAUNCHER...] COMPILER ARGUMENT...
#
# Runs a compilation or link with a stamp of the plugin and LORY_OPTIONS, which build caches cannot see otherwise.
# The stamp is the seed of LLVM's random numbers: that is part of each cache's key, and no standard pass uses it.
plugin=$1
shift

# A cache knows neither the files that these options read nor those that they write, so it must never hit.
case ${LORY_OPTIONS-} in
*-lory-import* | *-lory-export* | *-lory-report* | *-lory-dot*) moment="$(date) $$" ;;
*) moment= ;;
esac
# A plugin that is replaced changes in size or time, and reading all of it would take longer.
stamp=$(printf '%s\n' "${LORY_OPTIONS-}" "$moment" "$(stat -L -c '%s %y' "$plugin")" | cksum)
option=-rng-seed=${stamp%% *}

for word; do
  case $word in
  --load-pass-plugin=*) exec "$@" -Xlinker "-mllvm=$option" ;;
  -c) exec "$@" -mllvm "$option" ;;
  esac
done
exec "$@"
