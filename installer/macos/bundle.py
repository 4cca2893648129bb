"""The app bundle's Info.plist."""

from tray_app import __version__
from tray_app.system.login_macos import LABEL

IDENTIFIER = LABEL


def description() -> dict[str, object]:
    return {
        "CFBundleName": "Closeout",
        "CFBundleExecutable": "closeout-tray",
        "CFBundleShortVersionString": __version__,
        "CFBundleVersion": __version__,
        "CFBundleLocalizations": ["en", "zh-Hans"],
        "LSUIElement": True,  # in the menu bar only, with no Dock icon
        "LSBackgroundOnly": False,  # PyInstaller would set it because of the command, and no window could open
        "LSMinimumSystemVersion": "13.0",
        "NSHighResolutionCapable": True,
        "NSAppleEventsUsageDescription": "Closeout asks DeepSeek Harness to quit when you choose Quit DSH.",
    }
