void show(const char *, double);

void sweep(int rows, int columns, double grid[rows][columns]) {
  for (int x = 0; x < columns; x++)
    for (int y = 1; y < rows; y++)
      grid[y][x] += grid[y - 1][x];
}

void product(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}

void print(int n, double a[n][n]) {
  for (int i = 0; i < n; i++) // </pre><script>document.title = "ran"</script> &amp;
    for (int j = 0; j < n; j++)
      /* déjà vu */ show("<b>", a[i][j]);
}

void scale(int n, double *a) {
  for (int i = 0; i < n; i++)
    a[i] *= 3;
}
