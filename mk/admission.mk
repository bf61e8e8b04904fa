$(BUILD)/fuzz_admit: private LIBS += -Wl,--wrap=kube_watch_age_ms
