! The overlap of each pair of orbitals. Idiom: `parallel do collapse(2)` around a dot product.
! flags: -fopenmp
module workload
  implicit none
contains
  subroutine overlaps_kernel(n, left, right, overlap)
    integer, intent(in) :: n
    real(8), intent(in) :: left(n,n), right(n,n)
    real(8), intent(out) :: overlap(n,n)
    integer :: i, j, k
    real(8) :: total
    !$omp parallel do collapse(2) private(total)
    do j = 1, n
      do i = 1, n
        total = 0
        do k = 1, n
          total = total + left(k,i) * right(k,j)
        end do
        overlap(i,j) = total
      end do
    end do
  end subroutine
end module

program main
  use workload
  implicit none
  integer(8) :: ticks = 0
  call run_cases(500, 2)
contains
  subroutine run(n, times)
    integer, intent(in) :: n, times
    real(8), allocatable :: left(:), right(:), overlap(:)
    integer :: time
    allocate(left(n * n), right(n * n), overlap(n * n))
    call fill(left, n * n, -1., 1.); call fill(right, n * n, -1., 1.)
    call tick(-1)
    do time = 1, times
      !dir$ noinline
      call overlaps_kernel(n, left, right, overlap)
    end do
    call tick(1)
    call print_hash(overlap, n * n)
  end subroutine

  include '../harness/driver.inc'
end program
