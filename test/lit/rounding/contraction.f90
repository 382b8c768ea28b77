! By default flang lets the back end fuse any product with a sum. The new loops fuse those that the source's do.
!
! DEFINE: %{flags} = -O3 -march=x86-64-v3 -J %t.modules %s %t.main.o
! RUN: mkdir -p %t.modules && %plain-clang -c %S/Inputs/contraction_main.c -o %t.main.o
! RUN: %plain-flang %{flags} -o %t.plain
! RUN: %forced %flang %{flags} -o %t -Rpass=lory -Rpass-missed=lory 2>&1 | FileCheck %s
! RUN: env 'EMULATOR=qemu-x86_64 -cpu max' %passes %t | FileCheck %s --check-prefix=RAN
!
! The copy of a function on which the vectorizers are tried leaves no record.
! RUN: %forced %flang %{flags} -o %t -foptimization-record-file=%t.yaml
! RUN: grep 'Function: *paired_factors$' %t.yaml && not grep 'Function: *paired_factors\.' %t.yaml
! RAN: kernel_hoisted
! RAN: kernel_invariant
! RAN: kernel_two_products
! RAN: kernel_shared
! RAN: kernel_stored
! RAN: kernel_product
module kernels
  implicit none
contains
  ! LICM has taken the product out of the inner loop, so it is not fused.
  subroutine kernel_hoisted(n, c, a, x, y) bind(c)
    integer :: n, i, j
    real(8) :: c(n,n), a(n,n), x(n), y(n)
    do i = 1, n
      do j = 1, n
        c(i,j) = c(i,j) + x(i) * y(i)
      end do
    end do
  end subroutine

  ! The product is fused, though the new inner loop does not change it.
  subroutine kernel_invariant(n, c, a, x, y) bind(c)
    integer :: n, i, j
    real(8) :: c(n,n), a(n,n), x(n), y(n)
    do i = 1, n
      do j = 1, n
        c(i,j) = c(i,j) - x(j) * y(j)
      end do
    end do
  end subroutine

  subroutine kernel_two_products(n, c, a, x, y) bind(c)
    integer :: n, i, j
    real(8) :: c(n,n), a(n,n), x(n), y(n)
    do i = 1, n
      do j = 1, n
        c(i,j) = x(j) * y(j) - c(i,j) * a(j,i)
      end do
    end do
  end subroutine

  ! A product with two uses is fused into neither.
  subroutine kernel_shared(n, c, a, x) bind(c)
    integer :: n, i, j
    real(8) :: c(n,n), a(n,n), x(n), t
    do i = 1, n
      do j = 1, n
        t = x(j) * a(i,j)
        c(i,j) = c(i,j) + t
        a(i,j) = a(i,j) - t
      end do
    end do
  end subroutine

  ! Fusing the nests must not fuse the one's product with the other's sum.
  subroutine kernel_stored(n, c, a, x) bind(c)
    integer :: n, i, j
    real(8) :: c(n,n), a(n,n), x(n)
    do i = 1, n
      do j = 1, n
        a(i,j) = x(j) * a(i,j)
      end do
    end do
    do i = 1, n
      do j = 1, n
        c(i,j) = c(i,j) + a(i,j)
      end do
    end do
  end subroutine

  subroutine kernel_product(n, c, a, b) bind(c)
    integer :: n, i, j, k
    real(8) :: c(n,n), a(n,n), b(n,n)
    do i = 1, n
      do j = 1, n
        do k = 1, n
          c(i,j) = c(i,j) + a(i,k) * b(k,j)
        end do
      end do
    end do
  end subroutine

  ! Unrolling finds each product twice, and then fuses neither.
  subroutine repeated(n, c, a, x) bind(c)
    integer :: n, i, j
    real(8) :: c(n,n), a(n,n), x(n)
    do i = 1, n
      do j = 2, n - 1
        ! CHECK-DAG: not optimized: whether the product at line [[@LINE+1]] is rounded {{.*}} LLVM's later passes
        c(i,j) = x(1) * a(i,j-1) + x(1) * a(i,j+1) + 0.3d0 * c(i,j-1)
      end do
    end do
  end subroutine

  ! The SLP vectorizer multiplies two neighbours at once.
  subroutine paired(n, c, a, x) bind(c)
    integer :: n, i, j
    real(8) :: c(n,n), a(n,n), x(n)
    do j = 1, n
      do i = 2, n - 1
        ! CHECK-DAG: not optimized: whether the product at line [[@LINE+1]] is rounded {{.*}} LLVM's later passes
        c(i,j) = 0.31d0 * c(i-1,j) + 0.21d0 * c(i,j) + 0.11d0 * c(i+1,j)
      end do
    end do
  end subroutine

  ! It also does so where the factors come in a vector, though only in the scalar remainder of the inner loop.
  subroutine paired_factors(n, c, a, b, w) bind(c)
    integer :: n, i, j, l
    real(8) :: c(n,n), a(n,n), b(n,n), w, s, t
    do j = 1, n
      do l = 1, n
        s = w * b(j,l)
        t = w * a(j,l)
        do i = 1, j
          ! CHECK-DAG: not optimized: whether the product at line [[@LINE+1]] is rounded {{.*}} LLVM's later passes
          c(i,j) = c(i,j) + a(i,l) * s + b(i,l) * t
        end do
      end do
    end do
  end subroutine
end module
