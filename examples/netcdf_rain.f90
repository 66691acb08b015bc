! netcdf_rain.c in Fortran.
!
!     h5zarr run -- ./netcdf_rain rain.nc
program netcdf_rain
  use netcdf
  implicit none
  character(len=4096) :: name
  integer :: file, station_dim, time_dim, time, rain, day

  name = "rain.nc"
  if (command_argument_count() > 0) call get_command_argument(1, name)
  call check(nf90_create(trim(name), ior(nf90_netcdf4, nf90_clobber), file))
  call check(nf90_def_dim(file, "time", nf90_unlimited, time_dim))
  call check(nf90_def_dim(file, "station", 2, station_dim))
  call check(nf90_def_var(file, "time", nf90_int, [time_dim], time))
  call check(nf90_put_att(file, time, "units", "days since 2020-01-01"))
  call check(nf90_def_var(file, "rain", nf90_float, [station_dim, time_dim], rain, &
                          shuffle=.true., deflate_level=4))

  do day = 0, 2
    call check(nf90_put_var(file, time, day, start=[day + 1]))
    call check(nf90_put_var(file, rain, [real(day), day + 0.5], start=[1, day + 1], count=[2, 1]))
  end do
  call check(nf90_close(file))

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= nf90_noerr) error stop trim(nf90_strerror(status))
  end subroutine

end program
