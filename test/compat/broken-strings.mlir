// RUN: low-opt %s --split-input-file --verify-diagnostics
// A string that does not end is refused at once, however long its line.

// expected-error @below {{this string has no closing quote on its line}}
"test.op() {a_long_name_for_an_attribute = 1 : i32, and_another_long_name = 2 : i32} : () -> ()

// -----

// expected-error @below {{unknown escape in a string}}
"test.op"() {path = "a long way before the one backslash that is not doubled\q"} : () -> ()

// -----

"test.op"() {escapes = "\"\\\n\t\0A", empty = ""} : () -> ()
