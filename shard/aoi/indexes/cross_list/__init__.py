"""The cross list, which is the default index: every entity in two sorted linked lists."""
