<?xml version="1.0" encoding="UTF-8"?>
<!-- For Fast DDS: a participant that listens on UDP alone, so that nobody waits to write to it. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="udp" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
    </rtps>
  </participant>
</profiles>
