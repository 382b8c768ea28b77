! Moves a tracer with the wind. Idiom: the wind's sign picks the cells that each face takes its value from.
module workload
  implicit none
contains
  subroutine tracer_kernel(n, u, q, mass, flux)
    integer, intent(in) :: n
    real(8), intent(in) :: u(n,n), q(n,-1:n+2), mass(n,-1:n+2)
    real(8), intent(out) :: flux(n,n)
    integer :: i, j, donor, behind
    do j = 1, n
      do i = 1, n
        if (u(i,j) > 0) then
          donor = j; behind = j - 1
        else
          donor = j + 1; behind = j + 2
        end if
        flux(i,j) = u(i,j) * (q(i,donor) + 0.5d0 * (q(i,donor) - q(i,behind)) * (1 - abs(u(i,j)) / mass(i,donor)))
      end do
    end do
  end subroutine
end module

program main
  use workload
  implicit none
  integer(8) :: ticks = 0
  call run_cases(120, 6000)
contains
  subroutine run(n, times)
    integer, intent(in) :: n, times
    real(8), allocatable :: u(:,:), q(:,:), mass(:,:), flux(:,:)
    integer :: time
    allocate(u(n,n), q(n,n+4), mass(n,n+4), flux(n,n))
    call fill(u, n * n, -1., 1.); call fill(q, size(q), 0., 1.); call fill(mass, size(mass), 1., 2.)
    call tick(-1)
    do time = 1, times
      !dir$ noinline
      call tracer_kernel(n, u, q, mass, flux)
    end do
    call tick(1)
    call print_hash(flux, n * n)
  end subroutine

  include '../harness/driver.inc'
end program
