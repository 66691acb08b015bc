! Creates a netCDF file, then reopens it to append, and reads with a stride.
program series
  use netcdf
  implicit none
  character(len=4096) :: path
  integer :: file, group, time, x, field, i
  real :: picked(3, 2)

  call get_command_argument(1, path)
  call check(nf90_create(trim(path), nf90_netcdf4, file))
  call check(nf90_def_dim(file, "time", nf90_unlimited, time))
  call check(nf90_def_grp(file, "model", group))
  call check(nf90_def_dim(group, "x", 6, x))
  call check(nf90_def_var(group, "field", nf90_float, [x, time], field, deflate_level=2))
  call check(nf90_put_att(group, field, "units", "K"))
  call check(nf90_put_var(group, field, [(real(i), i = 1, 6)]))
  call check(nf90_close(file))

  call check(nf90_open(trim(path), nf90_write, file))
  call check(nf90_inq_ncid(file, "model", group))
  call check(nf90_put_var(group, field, [(real(i), i = 7, 12)], start=[1, 2]))
  call check(nf90_get_var(group, field, picked, stride=[2, 1]))
  call check(nf90_close(file))
  print "(6f5.1)", picked

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= nf90_noerr) error stop trim(nf90_strerror(status))
  end subroutine

end program
