! Implicit vertical mixing, column by column. Idiom: a work array that every column reuses, and a limiter that tests data.
module workload
  implicit none
contains
  subroutine mixing_kernel(n, levels, wet, mixing, salt, work)
    integer, intent(in) :: n, levels
    real(8), intent(in) :: wet(n), mixing(n,0:levels)
    real(8), intent(inout) :: salt(n,0:levels), work(0:levels)
    real(8) :: pivot
    integer :: i, k
    do i = 1, n
      work(0) = 0
      do k = 1, levels
        pivot = 1 / (1 + mixing(i,k) + mixing(i,k-1) * (1 - work(k-1)))
        work(k) = mixing(i,k) * pivot
        salt(i,k) = (salt(i,k) + mixing(i,k-1) * salt(i,k-1)) * pivot
      end do
      do k = levels - 1, 1, -1
        salt(i,k) = max(salt(i,k) + work(k) * salt(i,k+1), wet(i))
      end do
    end do
  end subroutine
end module

program main
  use workload
  implicit none
  integer(8) :: ticks = 0
  call run_cases(600, 1000)
contains
  subroutine run(n, times)
    integer, intent(in) :: n, times
    real(8), allocatable :: wet(:), mixing(:,:), salt(:,:), work(:)
    integer, volatile :: levels = 40
    integer :: time
    allocate(wet(n), mixing(n,0:levels), salt(n,0:levels), work(0:levels))
    call fill(wet, n, 0., 1.); call fill(mixing, size(mixing), 0., 1.); call fill(salt, size(salt), 1., 2.)
    call tick(-1)
    do time = 1, times
      !dir$ noinline
      call mixing_kernel(n, levels, wet, mixing, salt, work)
    end do
    call tick(1)
    call print_hash(salt, size(salt)); call print_hash(work, size(work))
  end subroutine

  include '../harness/driver.inc'
end program
