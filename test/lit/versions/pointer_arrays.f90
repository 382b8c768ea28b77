! LLVM's vector loops never run on strides in bytes, so contiguous pointer arrays gain from new loops in the same order.
!
! RUN: %plain-flang -O3 -mllvm -force-attribute=kernel_:noinline %s -o %t.plain
! RUN: %traced %flang -O3 -mllvm -force-attribute=kernel_:noinline %s -o %t
! RUN: %passes %t 1
!
! A section with a step keeps the original loops.
! RUN: %fails %t 2
subroutine kernel(mixed, wet, dry, n, rate)
  real, pointer :: mixed(:,:), wet(:,:), dry(:,:)
  integer, value :: n
  real, value :: rate
  integer :: i, j
  do j = 2, n
    do i = 2, n
      mixed(i,j) = rate * (wet(i,j) - wet(i-1,j) + wet(i,j-1)) / (dry(i,j) + dry(i-1,j) + dry(i,j-1))
    end do
  end do
end subroutine

program main
  interface
    subroutine kernel(mixed, wet, dry, n, rate)
      real, pointer :: mixed(:,:), wet(:,:), dry(:,:)
      integer, value :: n
      real, value :: rate
    end subroutine
  end interface
  real, target :: store(402, 201, 3)
  real, pointer :: mixed(:,:), wet(:,:), dry(:,:)
  character(8) :: text
  integer :: step, i
  call get_command_argument(1, text)
  read (text, *) step
  store = reshape([(1 + mod(i, 97) / 7.0, i = 1, size(store))], shape(store))
  mixed => store(:, :, 1)
  wet => store(::step, :, 2)
  dry => store(:, :, 3)
  call kernel(mixed, wet, dry, 100 + 101 / step, 0.3)
  print *, iparity(transfer(store, [0])), sum(store)
end program
