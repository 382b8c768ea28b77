! Updates a gas's temperature, and totals the heat that was exchanged. Idiom: one ordered sum beside three divisions.
module workload
  implicit none
contains
  subroutine exchange_kernel(n, mass, wall, heat, total)
    integer, intent(in) :: n
    real(8), intent(in) :: mass(n,n), wall(n,n)
    real(8), intent(inout) :: heat(n,n), total(1)
    real(8) :: temperature, exchanged
    integer :: i, j
    do j = 1, n
      do i = 1, n
        temperature = heat(i,j) / mass(i,j)
        exchanged = (wall(i,j) - temperature) / (40 + temperature / wall(i,j))
        heat(i,j) = heat(i,j) + exchanged
        total(1) = total(1) + abs(exchanged)
      end do
    end do
  end subroutine
end module

program main
  use workload
  implicit none
  integer(8) :: ticks = 0
  call run_cases(200, 1000)
contains
  subroutine run(n, times)
    integer, intent(in) :: n, times
    real(8), allocatable :: mass(:,:), wall(:,:), heat(:,:)
    real(8) :: total(1)
    integer :: time
    allocate(mass(n,n), wall(n,n), heat(n,n))
    call fill(mass, n * n, 1., 2.); call fill(wall, n * n, 1., 2.); call fill(heat, n * n, 1., 3.)
    total = 0
    call tick(-1)
    do time = 1, times
      !dir$ noinline
      call exchange_kernel(n, mass, wall, heat, total)
    end do
    call tick(1)
    call print_hash(heat, n * n); call print_hash(total, 1)
  end subroutine

  include '../harness/driver.inc'
end program
