; Installs for one user, without administrator rights.
;   setup.exe [/S] [/NOAUTOSTART] [/D=folder]        "Uninstall Closeout.exe" [/S] [/PURGE]

!include MUI2.nsh
!include FileFunc.nsh
!include Sections.nsh

!define APP_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\Closeout"
!define RUN_KEY "Software\Microsoft\Windows\CurrentVersion\Run"
!define UNINSTALLER "Uninstall Closeout.exe"

Name "Closeout"
OutFile "${OUTPUT}"
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor /SOLID lzma
InstallDir "$LOCALAPPDATA\Programs\Closeout"
InstallDirRegKey HKCU "${APP_KEY}" "InstallLocation"
BrandingText "Closeout ${VERSION}"

!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_COMPONENTSPAGE_NODESC
!define MUI_FINISHPAGE_RUN "$INSTDIR\closeout-tray.exe"
!insertmacro MUI_PAGE_COMPONENTS
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_COMPONENTS
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE "English"
!insertmacro MUI_LANGUAGE "SimpChinese"

LangString StartAtLogin ${LANG_ENGLISH} "Start at login"
LangString StartAtLogin ${LANG_SIMPCHINESE} "登录时启动"
LangString Purge ${LANG_ENGLISH} "Settings and saved profile states"
LangString Purge ${LANG_SIMPCHINESE} "设置和已保存的 profile 状态"
LangString InUse ${LANG_ENGLISH} "Closeout is still running. Quit it, then retry."
LangString InUse ${LANG_SIMPCHINESE} "Closeout 仍在运行。请退出它，然后重试。"

Var WasRunning

!macro Closeout ARGUMENTS
  nsExec::Exec /TIMEOUT=60000 '"$INSTDIR\closeout.exe" ${ARGUMENTS}'
  Pop $0
!macroend

; A program cannot be deleted until it has ended, which takes a moment after it was asked to.
!macro DeleteProgram FILE
  ${Do}
    ${For} $1 1 50
      Delete "$INSTDIR\${FILE}"
      ${IfNot} ${FileExists} "$INSTDIR\${FILE}"
        ${ExitDo}
      ${EndIf}
      Sleep 200
    ${Next}
    ${IfNot} ${Cmd} `MessageBox MB_RETRYCANCEL $(InUse) /SD IDCANCEL IDRETRY`
      Abort
    ${EndIf}
  ${Loop}
!macroend

!macro DeletePrograms
  !insertmacro DeleteProgram "closeout-tray.exe"
  !insertmacro DeleteProgram "closeout.exe"
  !insertmacro DeleteProgram "dsh-closeout.exe"
  RMDir /r "$INSTDIR\_internal"
!macroend

Section "Closeout"
  SectionIn RO
  ${If} ${FileExists} "$INSTDIR\closeout-tray.exe"
    ClearErrors
    FileOpen $0 "$INSTDIR\closeout-tray.exe" a
    ${If} ${Errors}
      StrCpy $WasRunning 1
    ${EndIf}
    FileClose $0
    nsExec::Exec /TIMEOUT=30000 '"$INSTDIR\closeout-tray.exe" --quit'
    Pop $0
    !insertmacro DeletePrograms
  ${EndIf}
  SetOutPath "$INSTDIR"
  File /r "${SOURCE}\*"
  CopyFiles /SILENT "$INSTDIR\closeout.exe" "$INSTDIR\dsh-closeout.exe"
  WriteUninstaller "$INSTDIR\${UNINSTALLER}"
  CreateShortcut "$SMPROGRAMS\Closeout.lnk" "$INSTDIR\closeout-tray.exe"
  WriteRegStr HKCU "${APP_KEY}" "DisplayName" "Closeout"
  WriteRegStr HKCU "${APP_KEY}" "DisplayVersion" "${VERSION}"
  WriteRegStr HKCU "${APP_KEY}" "DisplayIcon" "$INSTDIR\closeout-tray.exe"
  WriteRegStr HKCU "${APP_KEY}" "InstallLocation" "$INSTDIR"
  WriteRegStr HKCU "${APP_KEY}" "UninstallString" '"$INSTDIR\${UNINSTALLER}"'
  WriteRegStr HKCU "${APP_KEY}" "QuietUninstallString" '"$INSTDIR\${UNINSTALLER}" /S'
  WriteRegDWORD HKCU "${APP_KEY}" "NoModify" 1
  WriteRegDWORD HKCU "${APP_KEY}" "NoRepair" 1
  !insertmacro Closeout "--add-to-path"
SectionEnd

Section $(StartAtLogin) Autostart
  ; Only the Run key, so that a "Disabled" in Task Manager survives an upgrade.
  WriteRegStr HKCU "${RUN_KEY}" "Closeout" '"$INSTDIR\closeout-tray.exe" --login'
SectionEnd

Section "-Finish"
  ${IfNot} ${SectionIsSelected} ${Autostart}
    !insertmacro Closeout "autostart remove"
  ${EndIf}
  ${If} $WasRunning == 1
  ${AndIf} ${Silent}
    ExecShell "" "$INSTDIR\closeout-tray.exe" "--login"
  ${EndIf}
SectionEnd

Function .onInit
  ReadRegStr $1 HKCU "${APP_KEY}" "InstallLocation"
  ReadRegStr $2 HKCU "${RUN_KEY}" "Closeout"
  ${GetParameters} $0
  ClearErrors
  ${GetOptions} $0 "/NOAUTOSTART" $0
  ${IfNot} ${Errors}
    !insertmacro UnselectSection ${Autostart}
  ${ElseIf} $1 != ""
  ${AndIf} $2 == ""  ; an upgrade keeps the user's choice
    !insertmacro UnselectSection ${Autostart}
  ${EndIf}
FunctionEnd

Section /o "un.$(Purge)" PurgeSection
  !insertmacro Closeout "uninstall --purge"
SectionEnd

Section "un.Closeout"
  SectionIn RO
  ${IfNot} ${SectionIsSelected} ${PurgeSection}
    !insertmacro Closeout "uninstall"
  ${EndIf}
  !insertmacro Closeout "--remove-from-path"
  !insertmacro DeletePrograms
  Delete "$INSTDIR\${UNINSTALLER}"
  Delete "$SMPROGRAMS\Closeout.lnk"
  DeleteRegValue HKCU "${RUN_KEY}" "Closeout"
  DeleteRegKey HKCU "${APP_KEY}"
  SetOutPath "$TEMP"
  RMDir "$INSTDIR"
SectionEnd

Function un.onInit
  ${GetParameters} $0
  ClearErrors
  ${GetOptions} $0 "/PURGE" $0
  ${IfNot} ${Errors}
    !insertmacro SelectSection ${PurgeSection}
  ${EndIf}
FunctionEnd
