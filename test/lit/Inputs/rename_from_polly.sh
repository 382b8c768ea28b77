# Usage: rename_from_polly.sh POLLY LORY
# Moves each file in the folder POLLY over the one file that Lory has exported to LORY for the same function.
for file in "$1"/*.jscop; do
  name=${file##*/}
  mv "$file" "$2/${name%%___*}"___*.jscop || exit 1
done
