import shutil

from tests.support import profile_states
from tray_app.model.views import Part


def test_the_welcome_offers_the_companion_once_dsh_has_appeared(tray, home):
    shutil.rmtree(home, ignore_errors=True)
    tray._welcome()
    install = tray.welcome.rows[Part.COMPANION].button
    tray.wait(lambda: "not found" in tray.welcome.header.about.text())
    assert not install.isVisible()
    profile_states.build("stock", home)
    tray.service.refresh()
    tray.wait(install.isVisible)
    install.click()
    tray.wait(lambda: Part.COMPANION in tray.service.setup().parts)
