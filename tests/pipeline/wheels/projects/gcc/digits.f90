integer(c_int) function count_digits(number) bind(c)
  use iso_c_binding
  integer(c_int), value :: number
  character(20) :: text
  write(text, '(i0)') number
  count_digits = len_trim(text)
end function
