// What code costs on the target.
