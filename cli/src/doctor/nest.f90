! The product of nest.c.
subroutine multiply(n, z, x, y)
  integer :: n, i, j, k
  real(8) :: z(n, n), x(n, n), y(n, n)
  do i = 1, n
    do j = 1, n
      do k = 1, n
        z(j, i) = z(j, i) + x(k, i) * y(j, k)
      end do
    end do
  end do
end subroutine

program nest
  integer, parameter :: n = 200
  integer, volatile :: size = n
  real(8), save :: a(0:n * n - 1), b(0:n * n - 1), c(0:n * n - 1) = 0
  integer(8) :: total = 0
  integer :: at
  do at = 0, n * n - 1
    a(at) = mod(at, 7)
    b(at) = mod(at, 11)
  end do
  call multiply((size), c, a, b)
  do at = 0, n * n - 1
    total = total + int(c(at), 8) * mod(at, 5)
  end do
  print '(i0)', total
end program
