from tests.console.support import in_console


def test_the_command_prints_a_link_and_can_sign_everyone_out(tokens, stack):
    operator = in_console(stack, tokens("console").stdout.split()[0])
    assert operator.is_signed_in
    tokens("console --sign-out")
    assert not operator.is_signed_in
